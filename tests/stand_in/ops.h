// What the ops share. A kernel sees dense tensors only: phase_two.c deals with strides and offsets.
#pragma once
#include "stand_in.h"

// Each op library has its own copy of these functions, and so its own planted fault.
#pragma GCC visibility push(hidden)

// An executor holds one of these.
typedef struct Plan {
    const char *api;
    int (*kernel)(const struct Plan *, uint8_t *const in[], uint8_t *const out[], void *scratch);
    int input_count, output_count;
    Tensor inputs[3], outputs[2];
    int axis;
    int64_t k;
    int computed_as;  // the dtype that two inputs are promoted to
    // For each axis of a moved result: the input's axis, its position at the start, and its step of 1 or -1.
    struct { int axis; int64_t start, step; } sources[MAX_AXES];
    uint64_t fill_bits;
    bool allow_negative, descending, last_tie_first, backwards, runs_on_empty_input;
    bool is_generated;  // by msopgen, whose APIs never handle a strided output
    // The workspace holds dense copies of strided inputs, then the results, then the kernel's scratch.
    uint64_t input_at[3], output_at[2], scratch_at, scratch_size, workspace_size;
    uintptr_t workspace;
} Plan;

bool planted(const char *fault);
bool is_dense(const Tensor *t);
bool has_shape(const Tensor *t, const int64_t *shape, int rank);

int add_input(Plan *plan, const void *handle);
int add_output(Plan *plan, const void *handle);
int require_dtype(const Tensor *t, uint32_t allowed, int status);
int require_listed(const Tensor *t, uint32_t allowed);
int require_rank(const Tensor *t, int least, int status);
int require_shape(const Tensor *t, const int64_t *shape, int rank, int status);
int require_operand(const Tensor *t, uint32_t allowed, int least_rank);
int require_result(const Tensor *t, uint32_t allowed, const int64_t *shape, int rank);
int require_copyable(const Tensor *t, const int64_t *shape, int rank);
int find_axis(const Tensor *t, int64_t dim, int *axis);
int make_executor(Plan *plan, uint64_t *workspace_size, void **executor);
int launch(const char *api, void *workspace, uint64_t size, void *executor, void *stream);

uint64_t convert(uint64_t bits, int from, int to);

#pragma GCC visibility pop

// Defines phase two, and the name that phase one must put in its plan.
#define PHASE_TWO(api) \
    static const char api##_name[] = #api; \
    int api(void *workspace, uint64_t size, void *executor, void *stream) { \
        return launch(api##_name, workspace, size, executor, stream); \
    }

// Sets of dtypes
#define ONLY(dtype) (1u << (dtype))
#define FLOATS (ONLY(F16) | ONLY(BF16) | ONLY(F32) | ONLY(F64))
#define SIGNED (ONLY(I8) | ONLY(I16) | ONLY(I32) | ONLY(I64))
#define UNSIGNED (ONLY(U8) | ONLY(U16) | ONLY(U32) | ONLY(U64))
#define USUAL_FLOATS (FLOATS & ~ONLY(F64))
#define USUAL_INTEGERS (SIGNED | ONLY(U8))
#define EVERY_DTYPE (FLOATS | SIGNED | UNSIGNED | ONLY(BOOL))
#define INDICES (ONLY(I32) | ONLY(I64))

static inline uint32_t on_950(uint32_t dtypes) { return stand_in_is_950() ? dtypes : 0; }

// A scalar counts as one axis of length 1.
static inline int axes_of(const Tensor *t) { return t->rank ? t->rank : 1; }

static inline int64_t length_of(const Tensor *t, int axis) { return t->rank ? t->shape[axis] : 1; }

static inline int64_t product(const Tensor *t, int first_axis) {
    int64_t count = 1;
    for (int axis = first_axis; axis < t->rank; axis++) count *= t->shape[axis];
    return count;
}

// A tensor like `t`, in which an axis has this length, or is left out.
static inline Tensor resized(const Tensor *t, int axis, int64_t length, bool keep_axis) {
    Tensor result = *t;
    result.rank = 0;
    for (int each = 0; each < t->rank; each++)
        if (each != axis || keep_axis) result.shape[result.rank++] = each == axis ? length : t->shape[each];
    make_dense(&result);
    return result;
}

// Elements are handled as bits, because C11 has no 16-bit floats.
static inline uint64_t get(const uint8_t *data, int64_t i, int item_size) {
    switch (item_size) {
    case 1: return data[i];
    case 2: return ((const uint16_t *)data)[i];
    case 4: return ((const uint32_t *)data)[i];
    default: return ((const uint64_t *)data)[i];
    }
}

static inline void put(uint8_t *data, int64_t i, int item_size, uint64_t bits) {
    switch (item_size) {
    case 1: data[i] = bits; break;
    case 2: ((uint16_t *)data)[i] = bits; break;
    case 4: ((uint32_t *)data)[i] = bits; break;
    default: ((uint64_t *)data)[i] = bits;
    }
}

// Landmarks among a dtype's bits. An integer type has no fraction and no infinity.
typedef struct {
    int item_size, fraction_bits;
    uint64_t sign, one, infinity;
} Encoding;

static inline Encoding encoding_of(int dtype) {
    int size = item_size(dtype);
    switch (dtype) {
    case F16: return (Encoding){2, 10, 0x8000, 0x3C00, 0x7C00};
    case BF16: return (Encoding){2, 7, 0x8000, 0x3F80, 0x7F80};
    case F32: return (Encoding){4, 23, 0x80000000, 0x3F800000, 0x7F800000};
    case F64: return (Encoding){8, 52, 1ull << 63, 0x3FFull << 52, 0x7FFull << 52};
    default: return (Encoding){size, 0, ONLY(dtype) & SIGNED ? 1ull << (8 * size - 1) : 0, 1, 0};
    }
}

// Keys sort as the values do. Both zeros have one key, and every NaN has the largest.
static inline uint64_t key_of(uint64_t bits, Encoding type) {
    if (!type.infinity) return bits ^ type.sign;
    uint64_t magnitude = bits & ~type.sign;
    if (magnitude > type.infinity) return UINT64_MAX;
    return bits & type.sign ? type.sign - magnitude : type.sign + magnitude;
}
