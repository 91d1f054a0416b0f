// What the stand-in's libraries share. Functions named stand_in_* do not exist in the real runtime.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BAD_ARGUMENT = 100000, NOT_STARTED = 100001, STARTED_TWICE = 100002, ENDED_TWICE = 100037,
    BAD_DEVICE = 107001, NO_DEVICE = 107002, BAD_STREAM = 107003, OUT_OF_MEMORY = 207001,
    PARAM_NULLPTR = 161001, PARAM_INVALID = 161002, INNER_FAILURE = 561103,
    INNER = 561000, TILING_REFUSED = 561002, NO_KERNEL_PACKAGE = 561112,
    DEVICE_FAULT = 507035, TIMED_OUT = 507046,
};

// Leaves a message for aclGetRecentErrMsg, and returns `status`.
int stand_in_fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define REQUIRE(condition, status, ...) \
    do { if (!(condition)) return stand_in_fail(status, __VA_ARGS__); } while (0)
#define TRY(call) \
    do { int failed = (call); if (failed) return failed; } while (0)

// A handle, or a device pointer, is an address that is never mapped and never given out twice.
typedef enum { MEMORY, STREAM, TENSOR, SCALAR, INT_ARRAY, EXECUTOR } Kind;
void *stand_in_create(Kind kind, const void *contents, size_t size);
void *stand_in_find(Kind kind, const void *handle);  // its contents, or NULL
bool stand_in_destroy(Kind kind, const void *handle);
// Where the host keeps these bytes of this thread's device, or NULL if no one allocation holds them.
uint8_t *stand_in_memory(uintptr_t address, size_t size, bool allow_padding);

int stand_in_require_device(void);
bool stand_in_is_950(void);
bool stand_in_is_first_generation(void);  // the 910 or the 310P
bool stand_in_is_310p(void);

// `run` is called at the synchronise with a copy of `argument`. It returns TIMED_OUT to never end.
int stand_in_enqueue(void *stream, int (*run)(void *), const void *argument, size_t size);

enum { F32, F16, I8, I32, U8, I16 = 6, U16, U32, I64, U64, F64, BOOL, COMPLEX64 = 16, BF16 = 27 };
enum { MAX_AXES = 16 };  // more than an op accepts, so that it is the op that refuses

// 0 for an unknown dtype.
static inline int item_size(int dtype) {
    switch (dtype) {
    case I8: case U8: case BOOL: return 1;
    case F16: case BF16: case I16: case U16: return 2;
    case F32: case I32: case U32: return 4;
    case F64: case I64: case U64: case COMPLEX64: return 8;
    default: return 0;
    }
}

typedef struct {
    const void *handle;
    int dtype, item_size, rank;
    int64_t shape[MAX_AXES], strides[MAX_AXES], offset, count;
    uintptr_t base;
} Tensor;

typedef struct {
    int dtype;
    uint64_t bits;
} Scalar;

typedef struct {
    uint64_t length;
    int64_t values[];
} IntArray;

// The number of elements from a view's first to its last.
static inline int64_t span(const Tensor *t) {
    int64_t last = 0;
    for (int axis = 0; axis < t->rank; axis++) last += (t->shape[axis] - 1) * t->strides[axis];
    return t->count ? last + 1 : 0;
}

static inline void make_dense(Tensor *t) {
    t->count = 1;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        t->strides[axis] = t->count;
        t->count *= t->shape[axis];
    }
}
