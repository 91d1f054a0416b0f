// Floor, in place on tiles that take turns in two buffers. Dense integers are copied directly.
#include "tiling.h"

enum { X, OUT, TENSORS };

#define BUFFER_BYTES (LOCAL_BYTES / 2)

static struct {
    Tensor key[TENSORS];
    Layout x, out;
    Split split;
    int64_t tile;
    bool only_copies;
} plan;

static void floor_repeats(uint8_t *buffer, const Tensor *x, uint8_t repeats) {
    int width = x->width, fraction_bits = x->fraction_bits;
    uint64_t sign = sign_mask(width);
    uint64_t bias = exponent_bias(x);
    for (int32_t at = 0; at < repeats * REPEAT_BYTES; at += width) {
        uint64_t bits = load(buffer + at, width);
        uint64_t magnitude = bits & (sign - 1);
        int32_t exponent = (magnitude >> fraction_bits) - bias;
        if (magnitude == 0 || exponent >= fraction_bits) continue;
        if (exponent < 0) {
            bits = bits & sign ? sign | (bias << fraction_bits) : 0;
        } else {
            uint64_t fraction = ((uint64_t)1 << (fraction_bits - exponent)) - 1;
            if (bits & sign) bits += fraction;
            bits &= ~fraction;
        }
        store(buffer + at, width, bits);
    }
}

static void floor_tile(uint8_t *buffer, const Tensor *x, int32_t count) {
    int32_t repeats = ceil_div(count * x->width, REPEAT_BYTES);
    while (repeats > MOST_REPEATS) {
        floor_repeats(buffer, x, MOST_REPEATS);
        buffer += MOST_REPEATS * REPEAT_BYTES;
        repeats -= MOST_REPEATS;
    }
    floor_repeats(buffer, x, repeats);
}

static void floor_on_core(int64_t core, const Tensor *t) {
    int64_t first = core * plan.split.per_core;
    int64_t count = share_of(&plan.split, core);
    int64_t tiles = ceil_div(count, plan.tile);
    int32_t last_tile = count % plan.tile == 0 ? plan.tile : count % plan.tile;
    copy_in(local, t[X].data, &plan.x, first, min(count, plan.tile));
    for (int64_t i = 0; i < tiles; i++) {
        uint8_t *buffer = local + i % 2 * BUFFER_BYTES;
        uint8_t *next = local + (i + 1) % 2 * BUFFER_BYTES;
        int64_t start = first + i * plan.tile;
        int32_t now = i == tiles - 1 ? last_tile : plan.tile;
        if (i + 1 < tiles) copy_in(next, t[X].data, &plan.x, start + now, i + 2 == tiles ? last_tile : plan.tile);
        if (t[X].kind == FLOAT) floor_tile(buffer, &t[X], now);
        copy_out(buffer, t[OUT].data, &plan.out, start, now);
    }
}

static void copy_on_core(int64_t core, const Tensor *t) {
    int64_t offset = core * plan.split.per_core * t[X].width;
    copy_bytes(t[OUT].data + offset, t[X].data + offset, share_of(&plan.split, core) * t[X].width);
}

static void make_plan(const Tensor *t) {
    memcpy(plan.key, t, sizeof plan.key);
    plan.x = merge_axes(&t[X]);
    plan.out = merge_axes(&t[OUT]);
    plan.split = split_over_cores(plan.x.size, BLOCK_BYTES / t[X].width, LEAST_BYTES_PER_CORE / t[X].width);
    plan.tile = BUFFER_BYTES / t[X].width;
    plan.only_copies = t[X].kind != FLOAT && plan.x.dense && plan.out.dense;
}

void run(const Tensor *t) {
    if (!same_forms(t, plan.key, TENSORS)) make_plan(t);
    launch(plan.only_copies ? copy_on_core : floor_on_core, plan.split.cores, t);
}
