// What the four kernels share: splitting work, merging axes, and moving tiles.
#include "device.h"

#define MOST_BLOCKS 65535
#define MOST_ELEMENTS 65535
#define MOST_REPEATS 255
#define LEAST_BYTES_PER_CORE 4096

INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
INLINE uint64_t sign_mask(int64_t width) { return (uint64_t)1 << (8 * width - 1); }
INLINE uint64_t exponent_bias(const Tensor *t) { return (sign_mask(t->width) >> t->fraction_bits) / 2 - 1; }

// A cached plan serves again only for tensors that differ in nothing but their addresses.
static bool same_forms(const Tensor *a, const Tensor *b, int count) {
    for (int i = 0; i < count; i++) {
        if (a[i].kind != b[i].kind) return false;
        if (a[i].width != b[i].width) return false;
        if (a[i].fraction_bits != b[i].fraction_bits) return false;
        if (a[i].rank != b[i].rank) return false;
        for (int axis = 0; axis < a[i].rank; axis++) {
            if (a[i].shape[axis] != b[i].shape[axis]) return false;
            if (a[i].strides[axis] != b[i].strides[axis]) return false;
        }
    }
    return true;
}

typedef struct {
    int64_t cores;
    int64_t per_core;
    int64_t last_core;
} Split;

static Split split_over_cores(int64_t total, int64_t multiple, int64_t least) {
    Split split;
    split.per_core = ceil_div(max(ceil_div(total, CORES), least), multiple) * multiple;
    split.cores = ceil_div(total, split.per_core);
    split.last_core = total - (split.cores - 1) * split.per_core;
    return split;
}

static int64_t share_of(const Split *split, int64_t core) {
    return core == split->cores - 1 ? split->last_core : split->per_core;
}

// A tensor's axes, innermost first, with unit axes dropped and neighbours merged where their strides allow.
typedef struct {
    bool dense;
    int rank, width;
    int64_t size;
    int64_t shape[MAX_RANK];
    int64_t strides[MAX_RANK];
} Layout;

static Layout merge_axes(const Tensor *t) {
    Layout merged = {.width = t->width, .size = 1, .shape = {1}, .strides = {t->width}};
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (t->shape[axis] == 1) continue;
        int inner = merged.rank - 1;
        if (inner >= 0 && t->strides[axis] == merged.strides[inner] * merged.shape[inner]) {
            merged.shape[inner] *= t->shape[axis];
        } else {
            merged.shape[merged.rank] = t->shape[axis];
            merged.strides[merged.rank] = t->strides[axis];
            merged.rank++;
        }
        merged.size *= t->shape[axis];
    }
    merged.dense = merged.rank <= 1 && merged.strides[0] == t->width;
    return merged;
}

static void copy_bytes(uint8_t *to, const uint8_t *from, int64_t bytes) {
    int64_t blocks = bytes / BLOCK_BYTES;
    for (int64_t done = 0; done < blocks; done += MOST_BLOCKS) {
        uint16_t now = min(blocks - done, MOST_BLOCKS);
        copy_blocks(to + done * BLOCK_BYTES, from + done * BLOCK_BYTES, now);
    }
    int64_t whole = blocks * BLOCK_BYTES;
    if (bytes > whole) copy_part_of_block(to + whole, from + whole, bytes - whole);
}

// Moves `count` elements, from the tensor's element `first` on in row-major order, to or from a dense tile.
static void move(uint8_t *tile, uint8_t *data, const Layout *layout, int64_t first, int64_t count, bool in) {
    int width = layout->width;
    if (layout->dense) {
        uint8_t *start = data + first * width;
        copy_bytes(in ? tile : start, in ? start : tile, count * width);
        return;
    }
    while (count > 0) {
        int64_t column = first % layout->shape[0];
        int64_t rest = first / layout->shape[0];
        int64_t step = layout->strides[0];
        int64_t offset = column * step;
        for (int axis = 1; axis < layout->rank; axis++) {
            offset += rest % layout->shape[axis] * layout->strides[axis];
            rest /= layout->shape[axis];
        }
        uint16_t now = min(min(count, layout->shape[0] - column), MOST_ELEMENTS);
        if (step == width && now * width >= BLOCK_BYTES) {
            copy_bytes(in ? tile : data + offset, in ? data + offset : tile, now * width);
        } else if (in) {
            copy_elements(tile, width, data + offset, step, width, now);
        } else {
            copy_elements(data + offset, step, tile, width, width, now);
        }
        tile += now * width;
        first += now;
        count -= now;
    }
}

#define copy_in(...) move(__VA_ARGS__, true)
#define copy_out(...) move(__VA_ARGS__, false)
