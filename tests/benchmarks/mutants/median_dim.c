// The lower median. Rows that fit a tile are loaded many at once; longer ones are streamed, once for each byte.
#include "tiling.h"

enum { X, VALUES, INDICES, TENSORS };

#define SHORT_ROW 12
#define NAN_ORDER 0

static struct {
    Tensor key[TENSORS];
    int dim;
    Layout x, values, indices;  // `x` has the reduced axis last
    Split split;
    int64_t length;
    int32_t tile;
    uint64_t sign;
    uint64_t infinity;
} plan;

// An unsigned number that sorts as the element does. Both zeros get the same one.
INLINE uint64_t order_of(const uint8_t *row, int32_t i, const Tensor *x) {
    uint64_t bits = load(row + i * x->width, x->width);
    if (x->kind != FLOAT) return x->kind == SIGNED ? bits ^ plan.sign : bits;
    uint64_t magnitude = bits & (plan.sign - 1);
    if (magnitude > plan.infinity) return NAN_ORDER;
    return bits & plan.sign ? plan.sign - magnitude : plan.sign + magnitude;
}

static uint64_t select_by_counting(const uint64_t *orders, int32_t length, int32_t wanted) {
    uint64_t best = 0;
    for (int32_t i = 0; i < length; i++) {
        int32_t below = 0;
        for (int32_t j = 0; j < length; j++) below += orders[j] < orders[i];
        if (below <= wanted && orders[i] > best) best = orders[i];
    }
    return best;
}

static uint64_t select_by_partition(uint64_t *orders, int32_t length, int32_t wanted) {
    int32_t low = 0, high = length - 1;
    while (low < high) {
        uint64_t pivot = orders[(low + high) / 2];
        int32_t left = low, right = high;
        while (left <= right) {
            while (orders[left] < pivot) left++;
            while (orders[right] > pivot) right--;
            if (left > right) break;
            uint64_t moved = orders[left];
            orders[left++] = orders[right];
            orders[right--] = moved;
        }
        if (right < wanted) low = left;
        if (left > wanted) high = right;
    }
    return orders[wanted];
}

static int32_t position_in_local_row(const uint8_t *row, uint64_t *orders, const Tensor *x) {
    int32_t length = plan.length;
    for (int32_t i = 0; i < length; i++) {
        orders[i] = order_of(row, i, x);
        if (x->kind == FLOAT && orders[i] == NAN_ORDER) return i;
    }
    int32_t wanted = (length - 1) / 2;
    uint64_t median = length <= SHORT_ROW ? select_by_counting(orders, length, wanted)
                                          : select_by_partition(orders, length, wanted);
    int32_t position = 0;
    while (position < length - 1 && order_of(row, position, x) != median) position++;
    return position;
}

static void local_rows_on_core(int64_t core, const Tensor *t) {
    int width = t[X].width;
    uint8_t *values = local + plan.tile * width;
    uint64_t *orders = (uint64_t *)(values + plan.tile * width);
    uint64_t *positions = orders + plan.tile;
    int32_t rows_per_tile = plan.tile / plan.length;
    int64_t first = core * plan.split.per_core;
    int64_t end = first + share_of(&plan.split, core);
    for (int64_t start = first; start < end; start += rows_per_tile) {
        int32_t rows = min(end - start, rows_per_tile);
        copy_in(local, t[X].data, &plan.x, start * plan.length, rows * plan.length);
        for (int32_t i = 0; i < rows; i++) {
            uint8_t *row = local + i * plan.length * width;
            positions[i] = position_in_local_row(row, orders, &t[X]);
            store(values + i * width, width, load(row + positions[i] * width, width));
        }
        copy_out(values, t[VALUES].data, &plan.values, start, rows);
        copy_out((uint8_t *)positions, t[INDICES].data, &plan.indices, start, rows);
    }
}

// Each pass fixes one more byte of the median, from the top. A last pass finds where it is.
static int64_t position_in_long_row(int64_t first, const Tensor *x) {
    int64_t wanted = (plan.length - 1) / 2;
    uint64_t known = 0, known_mask = 0;
    for (int shift = 8 * (x->width - 1);; shift -= 8) {
        int64_t counts[256] = {0};
        uint8_t *buffers[] = {local, local + plan.tile * x->width};
        int turn = 0;
        copy_in(buffers[turn], x->data, &plan.x, first, plan.tile);
        for (int64_t done = 0; done < plan.length; done += plan.tile) {
            int32_t now = min(plan.length - done, plan.tile);
            int32_t next = min(plan.length - done - now, plan.tile);
            copy_in(buffers[1 - turn], x->data, &plan.x, first + done + now, next);
            for (int32_t i = 0; i < now; i++) {
                uint64_t order = order_of(buffers[turn], i, x);
                if (x->kind == FLOAT && order == NAN_ORDER) return done + i;
                if ((order & known_mask) != known) continue;
                if (shift < 0) return done + i;
                counts[(order >> shift) & 255]++;
            }
            turn = 1 - turn;
        }
        uint64_t byte = 0;
        while (wanted >= counts[byte]) wanted -= counts[byte++];
        known |= byte << shift;
        known_mask |= (uint64_t)255 << shift;
    }
}

static void long_rows_on_core(int64_t core, const Tensor *t) {
    for (int64_t i = 0; i < share_of(&plan.split, core); i++) {
        int64_t row = core * plan.split.per_core + i;
        uint64_t position = position_in_long_row(row * plan.length, &t[X]);
        copy_in(local, t[X].data, &plan.x, row * plan.length + position, 1);
        copy_out(local, t[VALUES].data, &plan.values, row, 1);
        store(local, t[INDICES].width, position);
        copy_out(local, t[INDICES].data, &plan.indices, row, 1);
    }
}

static void make_plan(const Tensor *t, int dim) {
    memcpy(plan.key, t, sizeof plan.key);
    plan.dim = dim;
    Tensor x = t[X];
    plan.length = x.rank == 0 ? 1 : x.shape[dim];
    for (int axis = dim; axis < x.rank; axis++) {
        int from = axis == x.rank - 1 ? dim : axis + 1;
        x.shape[axis] = t[X].shape[from];
        x.strides[axis] = t[X].strides[from];
    }
    plan.x = merge_axes(&x);
    plan.values = merge_axes(&t[VALUES]);
    plan.indices = merge_axes(&t[INDICES]);
    plan.sign = sign_mask(x.width);
    plan.infinity = plan.sign - ((uint64_t)1 << x.fraction_bits);
    plan.tile = LOCAL_BYTES / (2 * x.width + 16) / BLOCK_BYTES * BLOCK_BYTES;
    plan.split = split_over_cores(plan.values.size, 1, ceil_div(LEAST_BYTES_PER_CORE, plan.length * x.width));
}

void run(const Tensor *t, int dim) {
    if (dim < 0) dim += max(t[X].rank, 1);
    if (dim != plan.dim || !same_forms(t, plan.key, TENSORS)) make_plan(t, dim);
    launch(plan.length <= plan.tile ? local_rows_on_core : long_rows_on_core, plan.split.cores, t);
}
