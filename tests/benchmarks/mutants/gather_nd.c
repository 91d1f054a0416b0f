// GatherNd. Narrow slices are collected many at once, wide ones move in pieces, and huge dense ones directly.
#include "tiling.h"

enum { PARAMS, INDICES, OUT, TENSORS };

#define NARROW_BYTES 3072
#define HUGE_BYTES (320 * 1024)

// The local buffer holds index tuples, then two buffers for slices, then the table if it fits.
#define INDEX_BYTES (20 * 1024)
#define BUFFER_BYTES (36 * 1024)
#define TABLE_BYTES (LOCAL_BYTES - INDEX_BYTES - 2 * BUFFER_BYTES)

static struct {
    Tensor key[TENSORS];
    bool negative_indices;
    Layout params, indices, out;
    Split split;
    void (*route)(int64_t, const Tensor *);
    int tuple_length;
    int64_t slice;
    int64_t slice_bytes;
    int64_t pieces;
    int32_t piece;
    int32_t batch;
    bool local_table;
} plan;

// Which slice of the table the `i`th loaded tuple names.
static int64_t slice_number(int32_t i, const Tensor *t) {
    int64_t number = 0;
    for (int axis = 0; axis < plan.tuple_length; axis++) {
        int32_t at = i * plan.tuple_length + axis;
        int64_t index = t[INDICES].width == 4 ? ((int32_t *)local)[at] : ((int64_t *)local)[at];
        if (plan.negative_indices && index < 0) index += t[PARAMS].shape[axis];
        number = number * t[PARAMS].shape[axis] + index;
    }
    return number;
}

static void load_tuples(int64_t first, int32_t count, const Tensor *t) {
    copy_in(local, t[INDICES].data, &plan.indices, first * plan.tuple_length, count * plan.tuple_length);
}

static void narrow_on_core(int64_t core, const Tensor *t) {
    uint8_t *table = local + INDEX_BYTES + 2 * BUFFER_BYTES;
    if (plan.local_table) copy_in(table, t[PARAMS].data, &plan.params, 0, plan.params.size);
    int64_t first = core * plan.split.per_core;
    int64_t count = share_of(&plan.split, core);
    for (int64_t done = 0; done < count; done += plan.batch) {
        uint8_t *buffer = local + INDEX_BYTES + done / plan.batch % 2 * BUFFER_BYTES;
        int32_t now = min(count - done, plan.batch);
        load_tuples(first + done, now, t);
        for (int32_t i = 0; i < now; i++) {
            int64_t number = slice_number(i, t);
            uint8_t *to = buffer + i * plan.slice_bytes;
            if (plan.local_table) {
                copy_bytes(to, table + number * plan.slice_bytes, plan.slice_bytes);
            } else {
                copy_in(to, t[PARAMS].data, &plan.params, number * plan.slice, plan.slice);
            }
        }
        copy_out(buffer, t[OUT].data, &plan.out, (first + done) * plan.slice, now * plan.slice);
    }
}

// Cores share pieces, not tuples. Each piece is written only after the next one is loaded.
static void wide_on_core(int64_t core, const Tensor *t) {
    uint8_t *buffers[] = {local + INDEX_BYTES, local + INDEX_BYTES + BUFFER_BYTES};
    int64_t count = share_of(&plan.split, core);
    int64_t waiting_start = 0;
    int32_t waiting = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t job = core * plan.split.per_core + i;
        int64_t tuple = job / plan.pieces;
        int64_t offset = job % plan.pieces * plan.piece;
        int32_t now = min(plan.slice - offset, plan.piece);
        if (i == 0 || offset == 0) load_tuples(tuple, 1, t);
        copy_in(buffers[i % 2], t[PARAMS].data, &plan.params, slice_number(0, t) * plan.slice + offset, now);
        if (i > 0) copy_out(buffers[(i - 1) % 2], t[OUT].data, &plan.out, waiting_start, waiting);
        waiting_start = tuple * plan.slice + offset;
        waiting = now;
    }
    copy_out(buffers[(count - 1) % 2], t[OUT].data, &plan.out, waiting_start, waiting);
}

static void huge_on_core(int64_t core, const Tensor *t) {
    int64_t first = core * plan.split.per_core;
    for (int64_t tuple = first; tuple < first + share_of(&plan.split, core); tuple++) {
        load_tuples(tuple, 1, t);
        uint8_t *from = t[PARAMS].data + slice_number(0, t) * plan.slice_bytes;
        copy_bytes(t[OUT].data + tuple * plan.slice_bytes, from, plan.slice_bytes);
    }
}

static void make_plan(const Tensor *t, bool negative_indices) {
    memcpy(plan.key, t, sizeof plan.key);
    plan.negative_indices = negative_indices;
    plan.params = merge_axes(&t[PARAMS]);
    plan.indices = merge_axes(&t[INDICES]);
    plan.out = merge_axes(&t[OUT]);
    if (plan.out.size == 0) return;
    plan.tuple_length = t[INDICES].shape[t[INDICES].rank - 1];
    int64_t tuples = plan.indices.size / plan.tuple_length;
    plan.slice = plan.out.size / tuples;
    plan.slice_bytes = plan.slice * t[PARAMS].width;
    if (plan.slice_bytes <= NARROW_BYTES) {
        plan.route = narrow_on_core;
        plan.batch = min(INDEX_BYTES / (plan.tuple_length * t[INDICES].width), BUFFER_BYTES / plan.slice_bytes);
        plan.local_table = plan.params.size * t[PARAMS].width <= TABLE_BYTES && plan.out.size >= plan.params.size;
        plan.split = split_over_cores(tuples, 1, ceil_div(LEAST_BYTES_PER_CORE, plan.slice_bytes));
    } else if (plan.slice_bytes >= HUGE_BYTES && plan.params.dense && plan.out.dense) {
        plan.route = huge_on_core;
        plan.split = split_over_cores(tuples, 1, 1);
    } else {
        plan.route = wide_on_core;
        plan.piece = BUFFER_BYTES / t[PARAMS].width;
        plan.pieces = ceil_div(plan.slice, plan.piece);
        plan.split = split_over_cores(tuples * plan.pieces, 1, 1);
    }
}

void run(const Tensor *t, bool negative_indices) {
    if (negative_indices != plan.negative_indices || !same_forms(t, plan.key, TENSORS)) make_plan(t, negative_indices);
    if (plan.out.size > 0) launch(plan.route, plan.split.cores, t);
}
