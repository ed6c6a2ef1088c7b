/* Reads a device's workloads: the last MAX_SEGMENTS of them, each a constant or a looped recording. */
#include "fake.h"

static const Segment *segment(const Device *device, int64_t number) {
    return &device->segments[number % MAX_SEGMENTS];
}

/* The oldest segment that is kept also stands for all time before it. */
static int64_t oldest(const Device *device) {
    return device->segment_count < MAX_SEGMENTS ? 0 : device->segment_count - MAX_SEGMENTS + 1;
}

static const Segment *segment_at(const Device *device, double time) {
    int64_t number = device->segment_count - 1;
    while (number > oldest(device) && segment(device, number)->start > time) number--;
    return segment(device, number < 0 ? 0 : number);
}

static double phase(const Segment *s, double time) {
    double period = state->rows[s->first_row + s->row_count - 1].end, elapsed = time - s->start;
    return elapsed - floor(elapsed / period) * period;
}

/* A row holds from the row before it until its own time. */
static int64_t row_at(const Segment *s, double phase) {
    int64_t low = 0, high = s->row_count - 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (state->rows[s->first_row + middle].end > phase) high = middle;
        else low = middle + 1;
    }
    return low;
}

/* Adds up only the rows within the span, so NaN or garbage elsewhere cannot leak into it. */
static double walk(const Segment *s, int column, double position, double seconds) {
    double sum = 0;
    for (int64_t index = row_at(s, position); seconds > 0;) {
        const Row *row = &state->rows[s->first_row + index];
        double step = fmin(seconds, row->end - position);
        sum += row->value[column] * step;
        seconds -= step;
        index = (index + 1) % s->row_count;
        position = index ? row->end : 0;
    }
    return sum;
}

static double integral(const Segment *s, int column, double from, double to) {
    if (to <= from) return 0;
    if (!s->row_count) return s->constant.value[column] * (to - from);
    double period = state->rows[s->first_row + s->row_count - 1].end;
    double loops = floor((to - from) / period);
    double whole = loops ? loops * walk(s, column, 0, period) : 0;
    return whole + walk(s, column, phase(s, from), to - from - loops * period);
}

double value_at(const Device *device, int column, double time) {
    const Segment *s = segment_at(device, time);
    if (!s->row_count) return s->constant.value[column];
    return state->rows[s->first_row + row_at(s, phase(s, time))].value[column];
}

double mean_between(const Device *device, int column, double from, double to) {
    double sum = 0, end = to;
    for (int64_t number = device->segment_count - 1; number >= 0 && end > from; number--) {
        const Segment *s = segment(device, number);
        double start = number <= oldest(device) ? from : fmax(from, s->start);
        if (start == from && end == to && !s->row_count) return s->constant.value[column]; /* exact */
        sum += integral(s, column, start, end);
        end = fmin(end, start);
    }
    /* To nine places, or rounding could lift a steady 100% above 100. */
    return round(sum / (to - from) * 1e9) / 1e9;
}

double counter_at(const Device *device, int counter, double time) {
    const Segment *s = segment_at(device, time);
    return s->counted_before[counter] + integral(s, counter, s->start, time);
}
