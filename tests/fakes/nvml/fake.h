/* What the parts of the fake library share. state.h is generated from layout.py. */
#pragma once
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "abi.h"
#include "state.h"

#define EXPORT __attribute__((visibility("default")))
#define TRY(call) do { int code_ = (call); if (code_) return code_; } while (0)
#define TALLY(counter, step) __atomic_add_fetch(&state->counter, step, __ATOMIC_RELAXED)
#define MIB 1048576.0

/* Handles are numbers, not addresses, so that a stale one is an error and never a crash. */
typedef u64 Handle;
typedef struct { Card *card; Device *device; int is_instance; double now; } Target;

extern State *state;

/* driver.c */
double settled_now(void);
int64_t begin_read(void);
int must_reread(int64_t sequence);
void pause_for(double seconds);
u64 wall_us(double time);
int suffer(const Fault *fault);
int enter(int call);
int enter_to_release(int call);
int enter_card(int call, Card *card);
int enter_device(int call, Handle handle, int instances_too, Target *target);
int resolve(Handle handle, Target *target);
Handle handle_of(const Card *card, const Device *device);
int put_uint(uint *out, double value);
int put_u64(u64 *out, double value);
int put_text(char *out, uint size, const char *text);

/* timeline.c */
double value_at(const Device *device, int column, double time);
double mean_between(const Device *device, int column, double from, double to);
double counter_at(const Device *device, int counter, double time);

/* These define an NVML function; layout.py finds them by name at the start of a line. */
#define CALL(name, ...) EXPORT int name(__VA_ARGS__)
#define ON_DEVICE(name, instances_too, body, ...) \
    EXPORT int name(Handle handle, __VA_ARGS__) { \
        Target t; \
        TRY(enter_device(ID_##name, handle, instances_too, &t)); \
        return body; \
    }
/* `body` sees the Target as `t`. A CARD_GETTER refuses MIG handles. */
#define CARD_GETTER(name, body, ...) ON_DEVICE(name, 0, body, __VA_ARGS__)
#define DEVICE_GETTER(name, body, ...) ON_DEVICE(name, 1, body, __VA_ARGS__)
#define NOW(column) value_at(t.device, column, t.now)
#define COUNTED(counter) counter_at(t.device, counter, t.now)
#define HEALTH(name) (t.card->health.name)
