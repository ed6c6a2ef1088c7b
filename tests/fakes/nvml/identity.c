/* Finding cards and MIG instances, and what they say about themselves. */
#include <strings.h>

#include "fake.h"

#define INDEX ((uint)(t.card - state->cards))

static int pci_info(const Card *card, PciInfo *out) {
    *out = (PciInfo){.bus = 0x18 + 0xC * (card - state->cards), .device_id = 0x233010DE, .subsystem_id = 0x16C110DE};
    snprintf(out->legacy_id, sizeof out->legacy_id, "0000:%02X:00.0", out->bus & 0xFF);
    snprintf(out->id, sizeof out->id, "00000000:%02X:00.0", out->bus);
    return OK;
}

static int put_handle(Handle *out, const Card *card, const Device *device) {
    *out = handle_of(card, device);
    return OK;
}

static int open_device(int call, Card *card, const Device *device, Handle *out) {
    TRY(enter_card(call, card));
    return put_handle(out, card, device);
}

CALL(nvmlDeviceGetCount_v2, uint *out) {
    TRY(enter(ID_nvmlDeviceGetCount_v2));
    return put_uint(out, state->card_count);
}

CALL(nvmlDeviceGetHandleByIndex_v2, uint index, Handle *out) {
    TRY(enter(ID_nvmlDeviceGetHandleByIndex_v2));
    if (index >= state->card_count) return INVALID_ARGUMENT;
    return open_device(ID_nvmlDeviceGetHandleByIndex_v2, &state->cards[index], &state->cards[index].whole, out);
}

CALL(nvmlDeviceGetHandleByUUID, const char *uuid, Handle *out) {
    const int call = ID_nvmlDeviceGetHandleByUUID;
    TRY(enter(call));
    begin_read();
    for (Card *card = state->cards; card < state->cards + state->card_count; card++) {
        if (!strcmp(card->whole.uuid, uuid)) return open_device(call, card, &card->whole, out);
        for (Device *d = card->instances; card->mig_enabled && d < card->instances + MAX_INSTANCES; d++)
            if (d->slices && !strcmp(d->uuid, uuid)) return open_device(call, card, d, out);
    }
    return NOT_FOUND;
}

CALL(nvmlDeviceGetHandleByPciBusId_v2, const char *id, Handle *out) {
    TRY(enter(ID_nvmlDeviceGetHandleByPciBusId_v2));
    for (Card *card = state->cards; card < state->cards + state->card_count; card++) {
        PciInfo pci;
        pci_info(card, &pci);
        if (!strcasecmp(id, pci.id) || !strcasecmp(id, pci.legacy_id))
            return open_device(ID_nvmlDeviceGetHandleByPciBusId_v2, card, &card->whole, out);
    }
    return NOT_FOUND;
}

static int serial(Target t, char *out, uint size) {
    char text[32];
    snprintf(text, sizeof text, "16500000000%02u", INDEX);
    return put_text(out, size, text);
}

static int inforom(uint object, char *out, uint size) {
    return object > 1 ? NOT_SUPPORTED : put_text(out, size, object ? "7.16" : "2.1");
}

static int compute_capability(Target t, uint *major, uint *minor) {
    TRY(put_uint(major, HEALTH(compute_major)));
    return put_uint(minor, HEALTH(compute_minor));
}

static int common_ancestor(Target t, Handle other_handle, uint *out) {
    enum { SAME_BOARD = 0, SAME_SWITCH = 10, SAME_NUMA_NODE = 40, SAME_SYSTEM = 50 };
    Target other;
    TRY(resolve(other_handle, &other));
    TRY(enter_card(ID_nvmlDeviceGetTopologyCommonAncestor, other.card));
    if (other.card == t.card) return put_uint(out, SAME_BOARD);
    if (other.card->health.numa_node != HEALTH(numa_node)) return put_uint(out, SAME_SYSTEM);
    return put_uint(out, other.card->health.pcie_switch == HEALTH(pcie_switch) ? SAME_SWITCH : SAME_NUMA_NODE);
}

/* The struct starts with "is supported" and the number of features. */
static int no_licence(uint *out) { return out[0] = out[1] = 0; }

DEVICE_GETTER(nvmlDeviceGetName, put_text(out, size, t.device->name), char *out, uint size)
DEVICE_GETTER(nvmlDeviceGetUUID, put_text(out, size, t.device->uuid), char *out, uint size)
DEVICE_GETTER(nvmlDeviceGetIndex, put_uint(out, t.is_instance ? t.device - t.card->instances : INDEX), uint *out)
DEVICE_GETTER(nvmlDeviceGetPciInfo_v3, pci_info(t.card, out), PciInfo *out)
CARD_GETTER(nvmlDeviceGetMinorNumber, put_uint(out, t.card->minor), uint *out)
CARD_GETTER(nvmlDeviceGetSerial, serial(t, out, size), char *out, uint size)
CARD_GETTER(nvmlDeviceGetBrand, put_uint(out, 14), uint *out)
CARD_GETTER(nvmlDeviceGetVbiosVersion, put_text(out, size, "96.00.99.00.01"), char *out, uint size)
CARD_GETTER(nvmlDeviceGetInforomVersion, inforom(object, out, size), uint object, char *out, uint size)
CARD_GETTER(nvmlDeviceGetInforomImageVersion, put_text(out, size, "G520.0200.00.05"), char *out, uint size)
CARD_GETTER(nvmlDeviceGetCudaComputeCapability, compute_capability(t, major, minor), uint *major, uint *minor)
CARD_GETTER(nvmlDeviceGetNumGpuCores, put_uint(out, HEALTH(cores)), uint *out)
CARD_GETTER(nvmlDeviceGetNumaNodeId, NOT_SUPPORTED, uint *out)
CARD_GETTER(nvmlDeviceGetPersistenceMode, put_uint(out, HEALTH(persistence_mode)), uint *out)
CARD_GETTER(nvmlDeviceGetComputeMode, put_uint(out, HEALTH(compute_mode)), uint *out)
CARD_GETTER(nvmlDeviceGetDisplayMode, put_uint(out, 0), uint *out)
CARD_GETTER(nvmlDeviceGetDisplayActive, put_uint(out, 0), uint *out)
CARD_GETTER(nvmlDeviceGetVirtualizationMode, put_uint(out, 0), uint *out)
CARD_GETTER(nvmlDeviceGetGridLicensableFeatures_v4, no_licence(out), uint *out)
CARD_GETTER(nvmlDeviceGetTopologyCommonAncestor, common_ancestor(t, other, out), Handle other, uint *out)

static int mig_mode(Target t, uint *current, uint *pending) {
    *current = *pending = t.card->mig_enabled;
    return OK;
}

static int instance_handle(Target t, uint index, Handle *out) {
    if (index >= MAX_INSTANCES) return INVALID_ARGUMENT;
    Device *instance = &t.card->instances[index];
    int64_t sequence, slices;
    do {
        sequence = begin_read();
        slices = instance->slices;
        put_handle(out, t.card, instance);
    } while (must_reread(sequence));
    return slices ? OK : NOT_FOUND;
}

static int attributes(Target t, Attributes *out) {
    static const uint sms[] = {[1] = 16, [2] = 32, [3] = 60, [4] = 64, [7] = 132};
    uint slices = t.device->slices;
    *out = (Attributes){sms[slices], {slices, slices, 0, slices, 0}, slices, slices};
    return put_u64(&out->memory_mib, floor(HEALTH(memory_total_mib) * t.device->memory_eighths / 8));
}

#define IF_INSTANCE(body) (t.is_instance ? (body) : NOT_SUPPORTED)
CARD_GETTER(nvmlDeviceGetMigMode, mig_mode(t, current, pending), uint *current, uint *pending)
CARD_GETTER(nvmlDeviceGetMaxMigDeviceCount, put_uint(out, MAX_INSTANCES), uint *out)
CARD_GETTER(nvmlDeviceGetMigDeviceHandleByIndex, instance_handle(t, index, out), uint index, Handle *out)
DEVICE_GETTER(nvmlDeviceIsMigDeviceHandle, put_uint(out, t.is_instance), uint *out)
DEVICE_GETTER(nvmlDeviceGetGpuInstanceId, IF_INSTANCE(put_uint(out, t.device->instance_id)), uint *out)
DEVICE_GETTER(nvmlDeviceGetComputeInstanceId, IF_INSTANCE(put_uint(out, 0)), uint *out)
DEVICE_GETTER(nvmlDeviceGetAttributes_v2, IF_INSTANCE(attributes(t, out)), Attributes *out)
DEVICE_GETTER(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, IF_INSTANCE(put_handle(out, t.card, &t.card->whole)), Handle *out)
