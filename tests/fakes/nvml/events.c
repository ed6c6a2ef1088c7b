/* Event sets, which deliver XIDs. */
#include <pthread.h>

#include "fake.h"

enum { XID_EVENT = 0x8, SUPPORTED_EVENTS = 0xFF9F, POOL_SIZE = 256 };

/* `ticket` is what the caller holds: never the same twice, and 0 while the slot is free. */
typedef struct { u64 ticket; int64_t driver_load; char watches[MAX_GPUS]; int64_t delivered[MAX_GPUS]; } EventSet;

static EventSet pool[POOL_SIZE];
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;

static EventSet *find(u64 ticket) {
    EventSet *set = &pool[ticket % POOL_SIZE];
    return ticket && set->ticket == ticket ? set : NULL;
}

CALL(nvmlEventSetCreate, u64 *out) {
    static u64 issued;
    TRY(enter(ID_nvmlEventSetCreate));
    pthread_mutex_lock(&pool_lock);
    int slot = 0;
    while (slot < POOL_SIZE && pool[slot].ticket) slot++;
    if (slot < POOL_SIZE) pool[slot] = (EventSet){*out = ++issued * POOL_SIZE + slot, state->driver_load};
    pthread_mutex_unlock(&pool_lock);
    if (slot == POOL_SIZE) return OUT_OF_MEMORY;
    TALLY(event_sets_created, 1);
    return OK;
}

CALL(nvmlEventSetFree, u64 ticket) {
    TRY(enter_to_release(ID_nvmlEventSetFree));
    EventSet *set = find(ticket);
    if (!set) return INVALID_ARGUMENT;
    set->ticket = 0;
    TALLY(event_sets_freed, 1);
    return OK;
}

static int watch(Target t, u64 types, EventSet *set) {
    int index = t.card - state->cards;
    if (!set) return INVALID_ARGUMENT;
    if (types & ~(u64)SUPPORTED_EVENTS) return NOT_SUPPORTED;
    if (types & XID_EVENT && !set->watches[index]) {
        set->delivered[index] = t.card->xid_count; /* earlier events are not replayed */
        set->watches[index] = 1;
    }
    return OK;
}

CARD_GETTER(nvmlDeviceGetSupportedEventTypes, put_u64(out, SUPPORTED_EVENTS), u64 *out)
CARD_GETTER(nvmlDeviceRegisterEvents, watch(t, types, find(ticket)), u64 types, u64 ticket)

static int next_event(EventSet *set, Event *out) {
    TRY(state->driver_error);
    if (!set || set->driver_load != state->driver_load) return INVALID_ARGUMENT;
    for (int index = 0; index < state->card_count; index++) {
        Card *card = &state->cards[index];
        if (!set->watches[index]) continue;
        TRY(suffer(&card->faults[ID_nvmlEventSetWait_v2]));
        int64_t *delivered = &set->delivered[index];
        if (*delivered == card->xid_count) continue;
        if (*delivered < card->xid_count - MAX_XIDS) *delivered = card->xid_count - MAX_XIDS;
        Xid xid = card->xids[(*delivered)++ % MAX_XIDS];
        *out = (Event){handle_of(card, &card->whole), XID_EVENT, xid.code, xid.instance_id, xid.instance_id < 0 ? NO_INSTANCE : 0};
        return OK;
    }
    return TIMEOUT;
}

CALL(nvmlEventSetWait_v2, u64 ticket, Event *out, uint timeout_ms) {
    TRY(enter(ID_nvmlEventSetWait_v2));
    double deadline = settled_now() + timeout_ms / 1000.0;
    for (;;) {
        int code = next_event(find(ticket), out);
        double left = deadline - settled_now();
        if (code != TIMEOUT || left <= 0) return code;
        pause_for(fmin(left, 0.1)); /* rarely, because each wake-up counts as the caller's CPU */
    }
}
