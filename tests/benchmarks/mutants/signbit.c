// Signbit: input tiles take turns in two buffers, and a third holds the result in the dtype of `out`.
#include "tiling.h"

enum { X, OUT, TENSORS };

static struct {
    Tensor key[TENSORS];
    Layout x, out;
    Split split;
    int32_t tile;
    int32_t per_repeat;
    uint64_t one;  // the bits of 1 in the dtype of `out`
    bool never_negative;
} plan;

static void signbit_repeats(uint8_t *result, const uint8_t *buffer, uint8_t repeats) {
    int width = plan.x.width, out_width = plan.out.width;
    uint64_t sign = sign_mask(width);
    int32_t count = repeats * plan.per_repeat;
    for (int32_t i = 0; i < count; i++) {
        bool negative = load(buffer + i * width, width) >= sign;
        store(result + i * out_width, out_width, negative * plan.one);
    }
}

static void signbit_tile(uint8_t *result, const uint8_t *buffer, int32_t count) {
    int32_t repeats = ceil_div(count, plan.per_repeat);
    for (int32_t done = 0; done < repeats; done += MOST_REPEATS) {
        int32_t at = done * plan.per_repeat;
        signbit_repeats(result + at * plan.out.width, buffer + at * plan.x.width, min(repeats - done, MOST_REPEATS));
    }
}

static void signbit_on_core(int64_t core, const Tensor *t) {
    int32_t buffer_bytes = plan.tile * plan.x.width;
    uint8_t *result = local + 2 * buffer_bytes;
    int64_t start = core * plan.split.per_core;
    int64_t left = share_of(&plan.split, core);
    int turn = 0;
    copy_in(local, t[X].data, &plan.x, start, min(left, plan.tile));
    while (left > 0) {
        int32_t now = min(left, plan.tile);
        left -= now;
        if (left > 0) copy_in(local + (1 - turn) * buffer_bytes, t[X].data, &plan.x, start + now, min(left, plan.tile));
        signbit_tile(result, local + turn * buffer_bytes, now);
        copy_out(result, t[OUT].data, &plan.out, start, now);
        start += now;
        turn = 1 - turn;
    }
}

// Unsigned types and bool are not read at all.
static void zeros_on_core(int64_t core, const Tensor *t) {
    int64_t first = core * plan.split.per_core;
    int64_t count = share_of(&plan.split, core);
    int64_t whole_tiles = count / plan.tile;
    int32_t tail = count % plan.tile;
    memset(local, 0, min(count, plan.tile) * plan.out.width);
    for (int64_t i = 0; i < whole_tiles; i++) {
        copy_out(local, t[OUT].data, &plan.out, first + i * plan.tile, plan.tile);
    }
    if (tail > 0) copy_out(local, t[OUT].data, &plan.out, first + count - tail, tail);
}

static void make_plan(const Tensor *t) {
    memcpy(plan.key, t, sizeof plan.key);
    plan.x = merge_axes(&t[X]);
    plan.out = merge_axes(&t[OUT]);
    plan.never_negative = t[X].kind == UNSIGNED;
    plan.one = t[OUT].kind == FLOAT ? exponent_bias(&t[OUT]) << t[OUT].fraction_bits : 1;
    plan.per_repeat = REPEAT_BYTES / max(t[X].width, t[OUT].width);
    int bytes_per_element = plan.never_negative ? t[OUT].width : 2 * t[X].width + t[OUT].width;
    plan.tile = LOCAL_BYTES / bytes_per_element / plan.per_repeat * plan.per_repeat;
    int per_block = BLOCK_BYTES / min(t[X].width, t[OUT].width);
    plan.split = split_over_cores(plan.x.size, per_block, LEAST_BYTES_PER_CORE / t[X].width);
}

void run(const Tensor *t) {
    if (!same_forms(t, plan.key, TENSORS)) make_plan(t);
    launch(plan.never_negative ? zeros_on_core : signbit_on_core, plan.split.cores, t);
}
