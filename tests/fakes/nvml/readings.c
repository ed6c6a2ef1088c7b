/* Point readings: utilization, memory, clocks, power, temperature, links and errors. */
#include "fake.h"

#define UNLESS_MIG(body) (t.card->mig_enabled ? NOT_SUPPORTED : (body))
#define PICK(index, ...) pick(index, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static double pick(uint index, const double *values, uint count) { return index < count ? values[index] : NAN; }

static int put_pair(uint *first, double a, uint *second, double b) {
    TRY(put_uint(first, a));
    return put_uint(second, b);
}

enum { SAMPLES_PER_SECOND = 6, SAMPLE_BUFFER = 72, SAMPLE_PERIOD_US = 1000000 / SAMPLES_PER_SECOND };

static double sampled(Target t, uint kind) {
    return PICK(kind, NOW(POWER_W) * 1000, NOW(GPU_UTIL), NOW(MEM_UTIL), HEALTH(encoder), HEALTH(decoder),
                NOW(SM_CLOCK_MHZ), NOW(MEM_CLOCK_MHZ));
}

static int samples(Target t, uint kind, u64 last_seen, uint *type, uint *count, Sample *out) {
    if (isnan(sampled(t, kind)) || (t.card->mig_enabled && kind >= 1 && kind <= 4)) return NOT_SUPPORTED;
    int64_t newest = t.now * SAMPLES_PER_SECOND;
    uint found = 0;
    *type = TYPE_UINT;
    for (int64_t tick = newest - SAMPLE_BUFFER + 1; tick <= newest; tick++) {
        t.now = (double)tick / SAMPLES_PER_SECOND;
        Sample sample = {wall_us(t.now), {.as_u64 = 0}};
        if (t.now < state->driver_start || sample.time_us <= last_seen) continue;
        if (put_uint(&sample.value.as_uint, sampled(t, kind))) continue;
        if (out && found == *count) break;
        if (out) out[found] = sample;
        found++;
    }
    *count = out ? found : SAMPLE_BUFFER;
    return found ? OK : NOT_FOUND;
}

DEVICE_GETTER(nvmlDeviceGetUtilizationRates, UNLESS_MIG(put_pair(&out->gpu, NOW(GPU_UTIL), &out->memory, NOW(MEM_UTIL))), Utilization *out)
DEVICE_GETTER(nvmlDeviceGetEncoderUtilization, UNLESS_MIG(put_pair(out, HEALTH(encoder), period, SAMPLE_PERIOD_US)), uint *out, uint *period)
DEVICE_GETTER(nvmlDeviceGetDecoderUtilization, UNLESS_MIG(put_pair(out, HEALTH(decoder), period, SAMPLE_PERIOD_US)), uint *out, uint *period)
CARD_GETTER(nvmlDeviceGetSamples, samples(t, kind, last_seen, type, count, out), uint kind, u64 last_seen, uint *type, uint *count, Sample *out)

static double used_mib(const Device *device, double now) {
    double stated = value_at(device, MEM_USED_MIB, now);
    return stated == 0 ? device->process_memory_mib : stated;
}

static int memory_v2(Target t, MemoryV2 *out) {
    double total = HEALTH(memory_total_mib), reserved = HEALTH(memory_reserved_mib);
    double used = used_mib(t.device, t.now);
    if (t.is_instance) total = floor(total * t.device->memory_eighths / 8), reserved = 0;
    for (int i = 0; !t.is_instance && t.card->mig_enabled && i < MAX_INSTANCES; i++)
        if (t.card->instances[i].slices) used += used_mib(&t.card->instances[i], t.now);
    TRY(put_u64(&out->total, total * MIB));
    TRY(put_u64(&out->reserved, reserved * MIB));
    TRY(put_u64(&out->used, used * MIB));
    return put_u64(&out->free, fmax(0, total - reserved - used) * MIB);
}

/* The first version counts reserved memory as used. */
static int memory_v1(Target t, Memory *out) {
    MemoryV2 memory;
    TRY(memory_v2(t, &memory));
    *out = (Memory){memory.total, memory.free, memory.used + memory.reserved};
    return OK;
}

static int bar1(Memory *out) {
    *out = (Memory){131072 * MIB, 131071 * MIB, MIB};
    return OK;
}

DEVICE_GETTER(nvmlDeviceGetMemoryInfo, memory_v1(t, out), Memory *out)
DEVICE_GETTER(nvmlDeviceGetMemoryInfo_v2, out->version == STRUCT_VERSION(MemoryV2, 2) ? memory_v2(t, out) : VERSION_MISMATCH, MemoryV2 *out)
DEVICE_GETTER(nvmlDeviceGetBAR1MemoryInfo, bar1(out), Memory *out)

/* Clock types: graphics, SM, memory, video. */
static int put_clock(uint *out, uint type, double sm, double memory) {
    return put_uint(out, PICK(type, sm, sm, memory, sm * 0.78));
}

CARD_GETTER(nvmlDeviceGetClockInfo, put_clock(out, type, NOW(SM_CLOCK_MHZ), NOW(MEM_CLOCK_MHZ)), uint type, uint *out)
CARD_GETTER(nvmlDeviceGetMaxClockInfo, put_clock(out, type, HEALTH(max_sm_clock_mhz), HEALTH(max_mem_clock_mhz)), uint type, uint *out)
CARD_GETTER(nvmlDeviceGetApplicationsClock, put_clock(out, type, HEALTH(max_sm_clock_mhz), HEALTH(max_mem_clock_mhz)), uint type, uint *out)
CARD_GETTER(nvmlDeviceGetCurrentClocksEventReasons, put_u64(out, NOW(CLOCK_REASONS)), u64 *out)
CARD_GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, put_u64(out, NOW(CLOCK_REASONS)), u64 *out)
CARD_GETTER(nvmlDeviceGetSupportedClocksEventReasons, put_u64(out, 0x1FF), u64 *out)
CARD_GETTER(nvmlDeviceGetPerformanceState, put_uint(out, HEALTH(pstate)), uint *out)

CARD_GETTER(nvmlDeviceGetPowerUsage, put_uint(out, NOW(POWER_W) * 1000), uint *out)
CARD_GETTER(nvmlDeviceGetTotalEnergyConsumption, put_u64(out, COUNTED(ENERGY_MJ) + HEALTH(energy_offset_mj)), u64 *out)
CARD_GETTER(nvmlDeviceGetEnforcedPowerLimit, put_uint(out, HEALTH(enforced_power_limit_w) * 1000), uint *out)
CARD_GETTER(nvmlDeviceGetPowerManagementLimit, put_uint(out, HEALTH(power_limit_w) * 1000), uint *out)
CARD_GETTER(nvmlDeviceGetPowerManagementDefaultLimit, put_uint(out, HEALTH(default_power_limit_w) * 1000), uint *out)
CARD_GETTER(nvmlDeviceGetPowerManagementLimitConstraints, put_pair(low, HEALTH(min_power_limit_w) * 1000, high, HEALTH(max_power_limit_w) * 1000), uint *low, uint *high)

static int temperature(Target t, Temperature *out) {
    if (out->version != STRUCT_VERSION(Temperature, 1)) return VERSION_MISMATCH;
    return put_uint((uint *)&out->celsius, PICK(out->sensor, NOW(TEMP_C)));
}

static double threshold(Target t, uint kind) {
    return PICK(kind, HEALTH(shutdown_temp_c), HEALTH(slowdown_temp_c), HEALTH(memory_max_temp_c), HEALTH(gpu_max_temp_c));
}

CARD_GETTER(nvmlDeviceGetTemperature, put_uint(out, PICK(sensor, NOW(TEMP_C))), uint sensor, uint *out)
CARD_GETTER(nvmlDeviceGetTemperatureV, temperature(t, out), Temperature *out)
CARD_GETTER(nvmlDeviceGetTemperatureThreshold, put_uint(out, threshold(t, kind)), uint kind, uint *out)
CARD_GETTER(nvmlDeviceGetFanSpeed, put_uint(out, HEALTH(fan)), uint *out)

static int nvlink_state(Target t, uint link, uint *out) {
    return link < HEALTH(nvlinks) ? put_uint(out, link >= HEALTH(nvlinks_down)) : NOT_SUPPORTED;
}

CARD_GETTER(nvmlDeviceGetCurrPcieLinkGeneration, put_uint(out, HEALTH(pcie_gen)), uint *out)
CARD_GETTER(nvmlDeviceGetCurrPcieLinkWidth, put_uint(out, HEALTH(pcie_width)), uint *out)
CARD_GETTER(nvmlDeviceGetMaxPcieLinkGeneration, put_uint(out, HEALTH(pcie_max_gen)), uint *out)
CARD_GETTER(nvmlDeviceGetGpuMaxPcieLinkGeneration, put_uint(out, HEALTH(pcie_gpu_max_gen)), uint *out)
CARD_GETTER(nvmlDeviceGetMaxPcieLinkWidth, put_uint(out, HEALTH(pcie_max_width)), uint *out)
CARD_GETTER(nvmlDeviceGetPcieReplayCounter, put_uint(out, HEALTH(pcie_replays)), uint *out)
CARD_GETTER(nvmlDeviceGetPcieThroughput, put_uint(out, 1024 * PICK(way, NOW(PCIE_TX_MIB_S), NOW(PCIE_RX_MIB_S))), uint way, uint *out)
CARD_GETTER(nvmlDeviceGetNvLinkState, nvlink_state(t, link, out), uint link, uint *out)

static int ecc_errors(Target t, uint kind, uint aggregate, u64 *out) {
    double earlier = PICK(kind, HEALTH(ecc_corrected_earlier), HEALTH(ecc_uncorrected_earlier));
    if (HEALTH(ecc_mode) != 1) return NOT_SUPPORTED;
    return put_u64(out, PICK(kind, HEALTH(ecc_corrected), HEALTH(ecc_uncorrected)) + (aggregate ? earlier : 0));
}

static int remapped_rows(Target t, uint *corrected, uint *uncorrected, uint *pending, uint *failed) {
    TRY(put_pair(corrected, HEALTH(remapped_corrected), uncorrected, HEALTH(remapped_uncorrected)));
    return put_pair(pending, HEALTH(remapped_pending), failed, HEALTH(remapped_failed));
}

static int retired_pages(Target t, uint cause, uint *count, u64 *out) {
    uint room = out ? *count : 0;
    TRY(put_uint(count, PICK(cause, HEALTH(retired_corrected), HEALTH(retired_uncorrected))));
    if (*count > room) return INSUFFICIENT_SIZE;
    for (uint page = 0; page < *count; page++) out[page] = (page + 1) * 0x10000ull;
    return OK;
}

CARD_GETTER(nvmlDeviceGetEccMode, put_pair(current, HEALTH(ecc_mode), pending, HEALTH(ecc_mode)), uint *current, uint *pending)
CARD_GETTER(nvmlDeviceGetTotalEccErrors, ecc_errors(t, kind, aggregate, out), uint kind, uint aggregate, u64 *out)
CARD_GETTER(nvmlDeviceGetRemappedRows, remapped_rows(t, a, b, c, d), uint *a, uint *b, uint *c, uint *d)
CARD_GETTER(nvmlDeviceGetRetiredPages, retired_pages(t, cause, count, out), uint cause, uint *count, u64 *out)
CARD_GETTER(nvmlDeviceGetRetiredPagesPendingStatus, put_uint(out, HEALTH(retired_pending)), uint *out)
