/* A host engine that lives in two files and opens no socket. __init__.py writes its state. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "abi.h"

#define TRY(call) do { int code_ = (call); if (code_) return code_; } while (0)
/* Wider than 32 bits, as a real one may be. */
#define HANDLE(number) (0x500000000u + (uintptr_t)(number))
enum { MOST_GROUPS = 64 };

typedef struct { int used, count; Pair members[64]; char watched[MOST_GROUPS]; } Group;
typedef struct { int count; ushort ids[127]; char name[64]; } FieldGroup;

static char state[1 << 18];
static int initialized, connected;
static long generation;
static Group groups[MOST_GROUPS];
static FieldGroup field_groups[MOST_GROUPS];

static void load(void) {
    FILE *file = fopen(getenv("FAKE_DCGM_STATE"), "r");
    state[fread(state, 1, sizeof state - 1, file)] = 0;
    fclose(file);
}

/* What follows the key on its line, or NULL. */
#define FIND(...) ({ char key_[96] = "\n"; snprintf(key_ + 1, 95, __VA_ARGS__); \
                     char *at_ = strstr(state, key_); at_ ? at_ + strlen(key_) : NULL; })
#define NUMBER(...) ({ char *text_ = FIND(__VA_ARGS__); text_ ? atol(text_) : 0; })
#define NOTE(...) do { FILE *log_ = fopen(getenv("FAKE_DCGM_LOG"), "a"); \
                       fprintf(log_, __VA_ARGS__); fclose(log_); } while (0)

static int enter(const char *function) {
    NOTE("%s\n", function);
    for (load(); FIND("hang %s ", function); load()) usleep(20000);
    return initialized ? NUMBER("fail %s ", function) : UNINITIALIZED;
}

static int enter_session(const char *function, uintptr_t handle) {
    TRY(enter(function));
    int alive = connected && NUMBER("running ") && NUMBER("generation ") == generation;
    return alive && handle == HANDLE(generation) ? 0 : NOT_CONNECTED;
}
#define SESSION TRY(enter_session(__func__, handle))

static int open_session(uintptr_t *out) {
    if (connected) return IN_USE;
    memset(groups, 0, sizeof groups);
    memset(field_groups, 0, sizeof field_groups);
    connected = 1, generation = NUMBER("generation "), *out = HANDLE(generation);
    return 0;
}

int dcgmInit(void) { initialized = 1; return enter(__func__); }
int dcgmShutdown(void) { enter(__func__); return initialized = connected = 0; }
int dcgmDisconnect(uintptr_t handle) { connected = 0; return enter(__func__); }
int dcgmStopEmbedded(uintptr_t handle) { connected = 0; return enter(__func__); }
const char *errorString(int code) { return code == NOT_CONNECTED ? "The connection is not valid" : "Fake failure"; }

int dcgmStartEmbedded(int mode, uintptr_t *out) {
    TRY(enter(__func__));
    return mode == 1 ? open_session(out) : BAD_PARAMETER;
}

int dcgmConnect_v2(const char *address, ConnectParams *parameters, uintptr_t *out) {
    TRY(enter(__func__));
    if (parameters->version != VERSION(ConnectParams, 2)) return VERSION_MISMATCH;
    int found = FIND("address %s ", address) && parameters->is_unix_socket == (address[0] == '/');
    return found && NUMBER("running ") && !parameters->persist ? open_session(out) : NOT_CONNECTED;
}

int dcgmGetAllSupportedDevices(uintptr_t handle, uint ids[32], int *count) {
    SESSION;
    *count = 0;
    for (uint id = 0; id < 32; id++)
        if (FIND("gpu %u ", id)) ids[(*count)++] = id;
    return 0;
}

int dcgmGetGpuInstanceHierarchy(uintptr_t handle, MigHierarchy *tree) {
    SESSION;
    if (tree->version != VERSION(MigHierarchy, 2)) return VERSION_MISMATCH;
    tree->count = 0;
    for (uint id = 0; id < 64; id++) {
        char *line = FIND("instance %u ", id);
        if (!line) continue;
        MigEntry entry = {{GPU_I, id}, {GPU, 0}};
        sscanf(line, "%u %u %u", &entry.parent.id, &entry.info.instance_id, &entry.info.slices);
        tree->entries[tree->count++] = entry;
        tree->entries[tree->count++] = (MigEntry){{GPU_CI, id}, {GPU_I, id}, entry.info};
    }
    return 0;
}

static int supports(uint gpu, uint field) { return FIND("profiles %u %u ", gpu, field) != NULL; }

int dcgmProfGetSupportedMetricGroups(uintptr_t handle, MetricGroups *out) {
    SESSION;
    if (out->version != VERSION(MetricGroups, 3)) return VERSION_MISMATCH;
    memset(out->groups, 0, sizeof out->groups);
    out->count = 2;
    for (uint field = 1001; field < 1100; field++) {
        MetricGroup *group = &out->groups[field % 2];
        if (supports(out->gpu, field)) group->fields[group->count++] = field;
    }
    return out->groups[0].count + out->groups[1].count ? 0 : NO_PROFILING;
}

static Group *group_of(uintptr_t id) {
    return id - HANDLE(0) < MOST_GROUPS && groups[id - HANDLE(0)].used ? &groups[id - HANDLE(0)] : NULL;
}

int dcgmGroupCreate(uintptr_t handle, int type, const char *name, uintptr_t *out) {
    SESSION;
    if (type != 1) return BAD_PARAMETER;
    for (int i = 0; i < MOST_GROUPS; i++)
        if (!groups[i].used) return groups[i] = (Group){1}, *out = HANDLE(i), 0;
    return MAX_LIMIT;
}

int dcgmGroupDestroy(uintptr_t handle, uintptr_t id) {
    SESSION;
    if (!group_of(id)) return NOT_CONFIGURED;
    return group_of(id)->used = 0;
}

int dcgmGroupAddEntity(uintptr_t handle, uintptr_t id, int kind, uint entity) {
    SESSION;
    Group *group = group_of(id);
    if (!group || !FIND("%s %u ", kind == GPU ? "gpu" : "instance", entity)) return BAD_PARAMETER;
    group->members[group->count++] = (Pair){kind, entity};
    return 0;
}

int dcgmFieldGroupCreate(uintptr_t handle, int count, ushort *ids, const char *name, uintptr_t *out) {
    SESSION;
    if (count < 1 || count > 127) return BAD_PARAMETER;
    for (FieldGroup *group = field_groups; group < field_groups + MOST_GROUPS; group++) {
        if (group->count && !strcmp(group->name, name)) return DUPLICATE_KEY;
        if (group->count) continue;
        memcpy(group->ids, ids, count * sizeof *ids);
        snprintf(group->name, sizeof group->name, "%s", name);
        return group->count = count, *out = HANDLE(group - field_groups), 0;
    }
    return MAX_LIMIT;
}

int dcgmWatchFields(uintptr_t handle, uintptr_t id, uintptr_t fields, int64_t period, double age, int samples) {
    SESSION;
    Group *group = group_of(id);
    if (!group || fields - HANDLE(0) >= MOST_GROUPS || age != 0 || samples < 1) return BAD_PARAMETER;
    if (!group->count) return GROUP_IS_EMPTY;
    FieldGroup *wanted = &field_groups[fields - HANDLE(0)];
    for (Pair *member = group->members; member < group->members + group->count; member++)
        for (ushort *field = wanted->ids; member->group == GPU && field < wanted->ids + wanted->count; field++) {
            if (*field > 1000 && !supports(member->id, *field)) return NO_PROFILING;
            TRY(NUMBER("refuse %u %u ", member->id, *field));
        }
    NOTE("watch gpu=%u first=%u period=%ld\n", group->members[0].id, wanted->ids[0], (long)period);
    group->watched[fields - HANDLE(0)] = 1;
    return 0;
}

int dcgmUnwatchFields(uintptr_t handle, uintptr_t id, uintptr_t fields) {
    SESSION;
    if (!group_of(id) || fields - HANDLE(0) >= MOST_GROUPS) return NOT_CONFIGURED;
    return group_of(id)->watched[fields - HANDLE(0)] = 0;
}

int dcgmUpdateAllFields(uintptr_t handle, int wait) { SESSION; return 0; }

static int watched(Pair entity, ushort field) {
    for (Group *group = groups; group < groups + MOST_GROUPS; group++)
        for (int member = 0; group->used && member < group->count; member++)
            for (int set = 0; !memcmp(&group->members[member], &entity, sizeof entity) && set < MOST_GROUPS; set++)
                for (int i = 0; group->watched[set] && i < field_groups[set].count; i++)
                    if (field_groups[set].ids[i] == field) return 1;
    return 0;
}

static void fill(FieldValue *out, Pair entity, ushort field, int live) {
    /* As DCGM up to 4.4.1 answers for a missing sample: an integer 0, and only the status tells. */
    *out = (FieldValue){VERSION(FieldValue, 2), entity.group, entity.id, field, 'i', NO_DATA};
    struct timeval now;
    gettimeofday(&now, NULL);
    out->ts = now.tv_sec * 1000000L + now.tv_usec;
    if (!watched(entity, field) && !(live && field < 1000)) { out->status = NOT_WATCHED; return; }
    char *line = FIND("value %u %u %u ", entity.group, entity.id, field), type, text[256];
    long sampled;
    if (!line || sscanf(line, "%c %d %ld %255[^\n]", &type, &out->status, &sampled, text) != 4) return;
    out->type = type;
    if (sampled) out->ts = sampled;
    if (type == 'i') out->value.i64 = atoll(text);
    else if (type == 'd') out->value.dbl = atof(text);
    else strcpy(out->value.str, text);
}

int dcgmEntitiesGetLatestValues(uintptr_t handle, Pair *entities, uint entity_count, ushort *fields,
                                uint field_count, uint flags, FieldValue *out) {
    SESSION;
    if (!entity_count || entity_count > 64 || !field_count || field_count > 128) return BAD_PARAMETER;
    for (uint e = 0; e < entity_count; e++) {
        if (entities[e].group == GPU) TRY(NUMBER("gpu %u ", entities[e].id));
        for (uint f = 0; f < field_count; f++) fill(out++, entities[e], fields[f], flags & 1);
    }
    return 0;
}
