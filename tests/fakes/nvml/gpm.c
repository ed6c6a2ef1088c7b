/* GPM. A sample is a device and a time; a metric is the workload's mean between two of them. */
#include <pthread.h>

#include "fake.h"

enum { POOL_SIZE = 4096 };
#define SHORTEST_GAP 0.1

/* `ticket` is what the caller holds: never the same twice, and 0 while the slot is free. */
typedef struct { u64 ticket; int users; Handle device; double time; } GpmSample;

static GpmSample pool[POOL_SIZE];
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;

/* 0 is no GPM column, since the counters come first. */
static const int columns[MAX_METRIC_ID] = {
    [1] = GR_ACTIVE, [2] = SM_ACTIVE, [3] = SM_OCCUPANCY, [4] = INT_ACTIVE, [5] = TENSOR_ACTIVE,
    [6] = DFMA_ACTIVE, [7] = HMMA_ACTIVE, [8] = DMMA_ACTIVE, [9] = IMMA_ACTIVE, [10] = DRAM_ACTIVE,
    [11] = FP64_ACTIVE, [12] = FP32_ACTIVE, [13] = FP16_ACTIVE, [20] = PCIE_TX_MIB_S,
    [21] = PCIE_RX_MIB_S, [60] = NVLINK_RX_MIB_S, [61] = NVLINK_TX_MIB_S,
};

static GpmSample *claim(u64 ticket) {
    GpmSample *sample = &pool[ticket % POOL_SIZE];
    int live = ticket && sample->ticket == ticket;
    if (!live || __atomic_fetch_add(&sample->users, 1, __ATOMIC_SEQ_CST)) TALLY(gpm_misuse, 1);
    return live ? sample : NULL;
}

static void release(GpmSample *sample) {
    if (sample) __atomic_fetch_sub(&sample->users, 1, __ATOMIC_SEQ_CST);
}

CALL(nvmlGpmSampleAlloc, u64 *out) {
    static u64 issued;
    TRY(enter(ID_nvmlGpmSampleAlloc));
    pthread_mutex_lock(&pool_lock);
    int slot = 0;
    while (slot < POOL_SIZE && (pool[slot].ticket || pool[slot].users)) slot++;
    if (slot < POOL_SIZE) pool[slot] = (GpmSample){*out = ++issued * POOL_SIZE + slot};
    pthread_mutex_unlock(&pool_lock);
    if (slot == POOL_SIZE) return OUT_OF_MEMORY;
    TALLY(gpm_allocs, 1);
    return OK;
}

CALL(nvmlGpmSampleFree, u64 ticket) {
    TRY(enter_to_release(ID_nvmlGpmSampleFree));
    GpmSample *sample = claim(ticket);
    if (!sample) return INVALID_ARGUMENT;
    sample->ticket = 0;
    release(sample);
    TALLY(gpm_frees, 1);
    return OK;
}

static int fill(int call, Handle handle, uint instance_id, GpmSample *sample) {
    Target t;
    TRY(enter_device(call, handle, 0, &t));
    if (!t.card->gpm) return NOT_SUPPORTED;
    Device *device = call == ID_nvmlGpmSampleGet ? t.device : NULL;
    for (Device *d = t.card->instances; !device && d < t.card->instances + MAX_INSTANCES; d++)
        if (d->slices && d->instance_id == instance_id) device = d;
    if (!device || !sample) return INVALID_ARGUMENT;
    sample->device = handle_of(t.card, device);
    sample->time = t.now;
    return OK;
}

/* The sample is in use for the whole call, also while that hangs. */
static int take(int call, Handle handle, uint instance_id, u64 ticket) {
    if (!state) return UNINITIALIZED;
    GpmSample *sample = claim(ticket);
    int code = fill(call, handle, instance_id, sample);
    release(sample);
    return code;
}

CALL(nvmlGpmSampleGet, Handle handle, u64 ticket) { return take(ID_nvmlGpmSampleGet, handle, NO_INSTANCE, ticket); }
CALL(nvmlGpmMigSampleGet, Handle handle, uint id, u64 ticket) { return take(ID_nvmlGpmMigSampleGet, handle, id, ticket); }

static int compute(GpmRequest *request, const GpmSample *older, const GpmSample *newer) {
    Target t;
    if (request->version != 1) return VERSION_MISMATCH;
    if (!older || !newer || older->device != newer->device) return INVALID_ARGUMENT;
    TRY(resolve(newer->device, &t));
    TRY(enter_card(ID_nvmlGpmMetricsGet, t.card));
    for (GpmMetric *metric = request->metrics; metric < request->metrics + request->count; metric++) {
        int column = metric->id < MAX_METRIC_ID ? columns[metric->id] : 0;
        metric->code = column ? t.card->metric_codes[metric->id] : INVALID_ARGUMENT;
        if (metric->code) metric->value = 0;
        else if (newer->time - older->time < SHORTEST_GAP) metric->value = column == GR_ACTIVE || column >= PCIE_TX_MIB_S ? 0 : NAN;
        else metric->value = mean_between(t.device, column, older->time, newer->time);
    }
    return OK;
}

CALL(nvmlGpmMetricsGet, GpmRequest *request) {
    TRY(enter(ID_nvmlGpmMetricsGet));
    GpmSample *older = claim(request->older);
    GpmSample *newer = request->newer == request->older ? older : claim(request->newer);
    int code = compute(request, older, newer);
    release(older);
    if (newer != older) release(newer);
    return code;
}

DEVICE_GETTER(nvmlGpmQueryDeviceSupport, out->version == 1 ? put_uint(&out->supported, t.card->gpm) : VERSION_MISMATCH, GpmSupport *out)
