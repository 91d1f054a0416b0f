// libnnopbase.so: tensors, scalars, arrays and executors. The real aclCreateTensor checks almost nothing.
#include "stand_in.h"

enum { FORMAT_ND = 2 };

static int describe_view(Tensor *t, const int64_t *shape, uint64_t rank, const int64_t *strides) {
    REQUIRE(t->item_size, 1, "aclCreateTensor: unknown dtype %d", t->dtype);
    REQUIRE(rank <= MAX_AXES && (shape || !rank), 1, "aclCreateTensor: no shape, or too many axes");
    REQUIRE(t->offset >= 0, 1, "aclCreateTensor: a negative offset");
    t->rank = rank;
    for (int axis = 0; axis < t->rank; axis++) t->shape[axis] = shape[axis];
    make_dense(t);
    for (int axis = 0; axis < t->rank; axis++) {
        if (strides) t->strides[axis] = strides[axis];
        REQUIRE(shape[axis] >= 0 && t->strides[axis] >= 0, 1, "aclCreateTensor: a negative length or stride");
    }
    return 0;
}

static int check_storage(const Tensor *t, int format, const int64_t *shape, uint64_t rank) {
    REQUIRE(format == FORMAT_ND, 1, "aclCreateTensor: format %d is not ND", format);
    REQUIRE(shape || !rank, 1, "aclCreateTensor: no storage shape");
    if (!t->count && !t->base) return 0;
    int64_t count = 1;
    for (uint64_t axis = 0; axis < rank; axis++) count *= shape[axis];
    REQUIRE(t->base % 32 == 0, 1, "aclCreateTensor: the storage's base is not aligned to 32 bytes");
    REQUIRE(stand_in_memory(t->base, count * t->item_size, false), 1,
            "aclCreateTensor: the storage is not inside one allocation of this device");
    REQUIRE(!t->count || t->offset + span(t) <= count, 1, "aclCreateTensor: the view leaves its storage");
    return 0;
}

void *aclCreateTensor(const int64_t *shape, uint64_t rank, int dtype, const int64_t *strides, int64_t offset,
                      int format, const int64_t *storage_shape, uint64_t storage_rank, void *base) {
    Tensor t = {.dtype = dtype, .item_size = item_size(dtype), .offset = offset, .base = (uintptr_t)base};
    if (describe_view(&t, shape, rank, strides) || check_storage(&t, format, storage_shape, storage_rank))
        return NULL;
    return stand_in_create(TENSOR, &t, sizeof t);
}

void *aclCreateScalar(void *value, int dtype) {
    if (!value || !item_size(dtype)) {
        stand_in_fail(1, "aclCreateScalar: NULL, or an unknown dtype");
        return NULL;
    }
    Scalar scalar = {.dtype = dtype};
    memcpy(&scalar.bits, value, item_size(dtype));
    return stand_in_create(SCALAR, &scalar, sizeof scalar);
}

void *aclCreateIntArray(const int64_t *values, uint64_t length) {
    if ((length && !values) || length > INT32_MAX) {
        stand_in_fail(1, "aclCreateIntArray: NULL, or too many values");
        return NULL;
    }
    void *handle = stand_in_create(INT_ARRAY, NULL, sizeof(IntArray) + length * sizeof *values);
    IntArray *array = stand_in_find(INT_ARRAY, handle);
    if (!array) return NULL;
    array->length = length;
    for (uint64_t i = 0; i < length; i++) array->values[i] = values[i];
    return handle;
}

int aclDestroyTensor(const void *tensor) {
    REQUIRE(!tensor || stand_in_destroy(TENSOR, tensor), PARAM_INVALID, "%p is no live tensor", tensor);
    return 0;
}

int aclDestroyScalar(const void *scalar) {
    REQUIRE(!scalar || stand_in_destroy(SCALAR, scalar), PARAM_INVALID, "%p is no live scalar", scalar);
    return 0;
}

int aclDestroyIntArray(const void *array) {
    REQUIRE(!array || stand_in_destroy(INT_ARRAY, array), PARAM_INVALID, "%p is no live array", array);
    return 0;
}

int aclDestroyAclOpExecutor(void *executor) {
    REQUIRE(stand_in_destroy(EXECUTOR, executor), INNER_FAILURE, "%p is no live executor", executor);
    return 0;
}
