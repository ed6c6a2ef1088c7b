/* Start-up, handles, and the gate through which every call meets its faults. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "fake.h"

State *state;
static pthread_mutex_t init_lock = PTHREAD_MUTEX_INITIALIZER;
static int open_inits;
static int64_t initialized_load;

void pause_for(double seconds) {
    struct timespec left = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    while (nanosleep(&left, &left)) {}
}

int64_t begin_read(void) {
    int64_t sequence;
    while ((sequence = __atomic_load_n(&state->sequence, __ATOMIC_ACQUIRE)) & 1) pause_for(0.0002);
    return sequence;
}

int must_reread(int64_t sequence) {
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&state->sequence, __ATOMIC_RELAXED) != sequence;
}

/* A time up to which every change is visible, so that no counter is ever seen to fall. */
double settled_now(void) {
    struct timespec now;
    int64_t sequence;
    do {
        sequence = begin_read();
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while (must_reread(sequence));
    return now.tv_sec + now.tv_nsec / 1e9;
}

u64 wall_us(double time) { return (time + state->wall_clock_offset) * 1e6; }

int suffer(const Fault *fault) {
    if (fault->delay > 0) pause_for(fault->delay);
    if (fault->hang) {
        TALLY(hanging, 1);
        while (__atomic_load_n(&fault->hang, __ATOMIC_ACQUIRE)) pause_for(0.02);
        TALLY(hanging, -1);
        begin_read();
    }
    return fault->code;
}

int enter_to_release(int call) {
    if (!state) return UNINITIALIZED;
    TALLY(calls[call], 1);
    TRY(suffer(&state->faults[call]));
    return open_inits ? OK : UNINITIALIZED;
}

int enter(int call) {
    TRY(enter_to_release(call));
    TRY(state->driver_error);
    return initialized_load == state->driver_load ? OK : UNINITIALIZED;
}

int enter_card(int call, Card *card) {
    TRY(suffer(&card->faults[call]));
    return suffer(&card->every_call);
}

/* From the top: driver load, slicing (instances only), card, instance index + 1. */
Handle handle_of(const Card *card, const Device *device) {
    Handle handle = (Handle)state->driver_load << 40 | (card - state->cards) << 8;
    if (device == &card->whole) return handle;
    return handle | (card->slicing & 0xFFFFFF) << 16 | (device - card->instances + 1);
}

int resolve(Handle handle, Target *t) {
    uint index = handle >> 8 & 0xFF, instance = handle & 0xFF;
    t->now = settled_now();
    if (index >= state->card_count || instance > MAX_INSTANCES) return INVALID_ARGUMENT;
    t->card = &state->cards[index];
    t->is_instance = instance > 0;
    t->device = instance ? &t->card->instances[instance - 1] : &t->card->whole;
    return handle == handle_of(t->card, t->device) ? OK : INVALID_ARGUMENT;
}

int enter_device(int call, Handle handle, int instances_too, Target *t) {
    TRY(enter(call));
    TRY(resolve(handle, t));
    TRY(enter_card(call, t->card));
    TRY(resolve(handle, t)); /* time has passed if the call hung */
    return t->is_instance && !instances_too ? INVALID_ARGUMENT : OK;
}

int put_u64(u64 *out, double value) {
    if (isnan(value)) return NOT_SUPPORTED;
    *out = value >= 0x1p64 ? ~0ull : value >= 0 ? (u64)round(value) : (u64)llround(value);
    return OK;
}

int put_uint(uint *out, double value) {
    u64 wide;
    TRY(put_u64(&wide, value > 0xFFFFFFFFu ? 0xFFFFFFFFu : value));
    *out = wide;
    return OK;
}

int put_text(char *out, uint size, const char *text) {
    if (strlen(text) >= size) return INSUFFICIENT_SIZE;
    strcpy(out, text);
    return OK;
}

/* An earlier file stays mapped: a thread may still hang in it. */
static int map_state(void) {
    static struct stat mapped;
    struct stat file;
    const char *path = getenv("FAKE_NVML_STATE");
    int descriptor = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor < 0) return DRIVER_NOT_LOADED;
    void *memory = MAP_FAILED;
    if (!fstat(descriptor, &file) && file.st_size == sizeof(State)) {
        int same = state && file.st_dev == mapped.st_dev && file.st_ino == mapped.st_ino;
        memory = same ? state : mmap(0, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    }
    close(descriptor);
    if (memory == MAP_FAILED) return DRIVER_NOT_LOADED;
    if (memory != state) {
        /* Read-ahead would add pages of this file to the resident memory being measured. */
        madvise(memory, sizeof(State), MADV_RANDOM);
        open_inits = 0;
    }
    state = memory;
    mapped = file;
    return OK;
}

static int init(int call) {
    pthread_mutex_lock(&init_lock);
    int code = map_state();
    pthread_mutex_unlock(&init_lock);
    TRY(code);
    TALLY(calls[call], 1);
    TRY(suffer(&state->faults[call]));
    begin_read();
    TRY(state->driver_error);
    initialized_load = state->driver_load;
    __atomic_add_fetch(&open_inits, 1, __ATOMIC_SEQ_CST);
    TALLY(inits, 1);
    return OK;
}

CALL(nvmlInit_v2, void) { return init(ID_nvmlInit_v2); }
CALL(nvmlInitWithFlags, uint flags) { return init(ID_nvmlInitWithFlags); }

CALL(nvmlShutdown, void) {
    TRY(enter_to_release(ID_nvmlShutdown));
    __atomic_sub_fetch(&open_inits, 1, __ATOMIC_SEQ_CST);
    TALLY(shutdowns, 1);
    return OK;
}

/* pynvml asks only about codes for which it has no text of its own. */
EXPORT const char *nvmlErrorString(int code) { return "Error from the fake NVML"; }

CALL(nvmlSystemGetDriverVersion, char *out, uint size) {
    TRY(enter(ID_nvmlSystemGetDriverVersion));
    return put_text(out, size, state->driver_version);
}

CALL(nvmlSystemGetNVMLVersion, char *out, uint size) {
    char text[128];
    TRY(enter(ID_nvmlSystemGetNVMLVersion));
    snprintf(text, sizeof text, "13.%s", state->driver_version);
    return put_text(out, size, text);
}

static int cuda_version(int call, uint *out) {
    TRY(enter(call));
    return put_uint(out, 13000);
}

CALL(nvmlSystemGetCudaDriverVersion, uint *out) { return cuda_version(ID_nvmlSystemGetCudaDriverVersion, out); }
CALL(nvmlSystemGetCudaDriverVersion_v2, uint *out) { return cuda_version(ID_nvmlSystemGetCudaDriverVersion_v2, out); }
