/* nvmlDeviceGetFieldValues. NaN stands for NOT_SUPPORTED. */
#include "fake.h"

#define ALL_LINKS 0xFFFFFFFFu

static double on_link(Target t, uint scope, double total) {
    if (!(HEALTH(nvlinks) > 0)) return NAN;
    return scope == ALL_LINKS ? total : scope < HEALTH(nvlinks) ? total / HEALTH(nvlinks) : NAN;
}

static double wide_field(Target t, uint id, uint scope) {
    double with_ecc = HEALTH(ecc_mode) == 1 ? 1 : NAN;
    switch (id) {
    case 3: return with_ecc * HEALTH(ecc_corrected);
    case 4: return with_ecc * HEALTH(ecc_uncorrected);
    case 5: return with_ecc * (HEALTH(ecc_corrected) + HEALTH(ecc_corrected_earlier));
    case 6: return with_ecc * (HEALTH(ecc_uncorrected) + HEALTH(ecc_uncorrected_earlier));
    case 38: return on_link(t, ALL_LINKS, HEALTH(nvlink_crc_flit_errors));
    case 45: return on_link(t, ALL_LINKS, HEALTH(nvlink_crc_data_errors));
    case 52: return on_link(t, ALL_LINKS, HEALTH(nvlink_replay_errors));
    case 59: return on_link(t, ALL_LINKS, HEALTH(nvlink_recovery_errors));
    case 74: return COUNTED(POWER_CAP_NS);
    case 75: case 269: return COUNTED(SW_THERMAL_NS);
    case 76: return COUNTED(SYNC_BOOST_NS);
    case 77 ... 81: return 0; /* the other violation times */
    case 83: return COUNTED(ENERGY_MJ) + HEALTH(energy_offset_mj);
    case 138: case 140: return on_link(t, scope, COUNTED(NVLINK_TX_KIB));
    case 139: case 141: return on_link(t, scope, COUNTED(NVLINK_RX_KIB));
    case 270: return COUNTED(HW_THERMAL_NS);
    case 271: return COUNTED(POWER_BRAKE_NS);
    default: return NAN;
    }
}

static double narrow_field(Target t, uint id) {
    switch (id) {
    case 1: case 2: return HEALTH(ecc_mode);
    case 29: return HEALTH(retired_corrected);
    case 30: return HEALTH(retired_uncorrected);
    case 31: return HEALTH(retired_pending);
    case 82: return HEALTH(memory_temp_c);
    case 91: return HEALTH(nvlinks);
    case 94: return HEALTH(pcie_replays);
    case 142: return HEALTH(remapped_corrected);
    case 143: return HEALTH(remapped_uncorrected);
    case 144: return HEALTH(remapped_pending);
    case 145: return HEALTH(remapped_failed);
    case 185: return NOW(POWER_W) * 1000;
    case 186: return NOW(POWER_INSTANT_W) * 1000;
    case 197: return fmod(floor(COUNTED(PCIE_TX_BYTES)), 0x1p32);
    case 198: return fmod(floor(COUNTED(PCIE_RX_BYTES)), 0x1p32);
    case 230: return HEALTH(recovery_action);
    default: return NAN;
    }
}

static int fields(Target t, int count, Field *out) {
    if (count <= 0) return INVALID_ARGUMENT;
    for (Field *field = out; field < out + count; field++) {
        *field = (Field){field->id, field->scope, wall_us(t.now), .type = TYPE_U64, .value.as_u64 = 0};
        if (put_u64(&field->value.as_u64, wide_field(t, field->id, field->scope)) == OK) continue;
        field->type = TYPE_UINT;
        field->code = put_uint(&field->value.as_uint, narrow_field(t, field->id));
    }
    return OK;
}

static int violation(Target t, uint policy, Violation *out) {
    uint id = policy <= 5 ? 74 + policy : policy == 10 || policy == 11 ? 70 + policy : 0;
    out->reference_us = wall_us(t.now);
    return put_u64(&out->violation_ns, wide_field(t, id, 0));
}

CARD_GETTER(nvmlDeviceGetFieldValues, fields(t, count, out), int count, Field *out)
CARD_GETTER(nvmlDeviceGetViolationStatus, violation(t, policy, out), uint policy, Violation *out)
