/* libdcgm's structs. The sizes, offsets and version words were measured from NVIDIA's headers. */
#include <stddef.h>
#include <stdint.h>

typedef unsigned uint;
typedef unsigned short ushort;

typedef struct { uint version, persist, timeout_ms, is_unix_socket; } ConnectParams;
typedef struct { uint group, id; } Pair;
typedef struct {
    uint version, group, id;
    ushort field, type;
    int status;
    uint unused;
    int64_t ts;
    union { int64_t i64; double dbl; char str[256]; char blob[4096]; } value;
} FieldValue;
typedef struct { char uuid[128]; uint gpu_index, instance_id, compute_id, profile_id, slices; } MigInfo;
typedef struct { Pair entity, parent; MigInfo info; } MigEntry;
typedef struct { uint version, count; MigEntry entries[448]; } MigHierarchy;
typedef struct { ushort major, minor; uint count; ushort fields[64]; } MetricGroup;
typedef struct { uint version, unused, gpu, count; MetricGroup groups[10]; } MetricGroups;

#define VERSION(type, revision) ((uint)sizeof(type) | (revision) << 24)
#define IS(left, right) _Static_assert((left) == (right), #left)

IS(sizeof(ConnectParams), 16);
IS(VERSION(ConnectParams, 2), 0x02000010);
IS(sizeof(Pair), 8);
IS(sizeof(FieldValue), 4128);
IS(VERSION(FieldValue, 2), 0x02001020);
IS(offsetof(FieldValue, field), 12);
IS(offsetof(FieldValue, status), 16);
IS(offsetof(FieldValue, ts), 24);
IS(offsetof(FieldValue, value), 32);
IS(sizeof(MigInfo), 148);
IS(sizeof(MigEntry), 164);
IS(sizeof(MigHierarchy), 73480);
IS(VERSION(MigHierarchy, 2), 0x02011F08);
IS(sizeof(MetricGroup), 136);
IS(sizeof(MetricGroups), 1376);
IS(offsetof(MetricGroups, groups), 16);
IS(VERSION(MetricGroups, 3), 0x03000560);

enum { GPU = 1, GPU_I = 4, GPU_CI = 5 };
enum {
    BAD_PARAMETER = -1, NOT_CONFIGURED = -5, UNINITIALIZED = -10, VERSION_MISMATCH = -12,
    NO_DATA = -14, NOT_WATCHED = -16, NOT_CONNECTED = -21, MAX_LIMIT = -24, DUPLICATE_KEY = -26,
    IN_USE = -34, GROUP_IS_EMPTY = -35, NO_PROFILING = -36,
};
