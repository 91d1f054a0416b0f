// aclnnMedianDim and aclnnGatherNd.
// INNER_FAILURE marks the refusals for which the vendor documents no status.
#include "ops.h"

PHASE_TWO(aclnnMedianDim)
PHASE_TWO(aclnnGatherNd)

// ---- MedianDim

// The key at place *k, from 0, in sorted order. *k becomes its place among its equals. Spoils `keys`.
static uint64_t select_key(uint64_t *keys, int64_t count, int64_t *k) {
    for (uint64_t random = 1;;) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        uint64_t pivot = keys[(random >> 16) % count];
        int64_t below = 0, equal = 0, kept = 0;
        for (int64_t i = 0; i < count; i++) below += keys[i] < pivot, equal += keys[i] == pivot;
        bool go_low = *k < below;
        if (!go_low) {
            *k -= below;
            if (*k < equal) return pivot;
            *k -= equal;
        }
        for (int64_t i = 0; i < count; i++) {
            uint64_t key = keys[kept] = keys[i];
            kept += go_low ? key < pivot : key > pivot;
        }
        count = kept;
    }
}

static int median_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    Encoding type = encoding_of(plan->inputs[0].dtype);
    bool nan_wins = type.infinity;
    int64_t length = length_of(&plan->inputs[0], plan->axis), step = product(&plan->inputs[0], plan->axis + 1);
    uint64_t *keys = scratch;
    for (int64_t row = 0; row < plan->outputs[0].count; row++) {
        const uint8_t *x = in[0] + (row / step * length * step + row % step) * type.item_size;
        bool has_nan = false;
        for (int64_t i = 0; i < length; i++) {
            keys[i] = key_of(get(x, i * step, type.item_size), type);
            has_nan |= keys[i] == UINT64_MAX;
        }
        int64_t skip = nan_wins && has_nan ? 0 : (length - 1) / 2, at = 0;
        uint64_t key = nan_wins && has_nan ? UINT64_MAX : select_key(keys, length, &skip);
        while (key_of(get(x, at * step, type.item_size), type) != key || skip--) at++;
        put(out[0], row, plan->outputs[0].item_size, get(x, at * step, type.item_size));
        put(out[1], row, plan->outputs[1].item_size, at);
    }
    return 0;
}

int aclnnMedianDimGetWorkspaceSize(const void *self, int64_t dim, bool keep_dim, void *values, void *indices,
                                   uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnMedianDim_name, .kernel = median_kernel};
    const Tensor *x = &plan.inputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, values));
    TRY(add_output(&plan, indices));
    TRY(require_dtype(x, USUAL_FLOATS | USUAL_INTEGERS, PARAM_INVALID));
    TRY(require_dtype(&plan.outputs[0], ONLY(x->dtype), PARAM_INVALID));
    TRY(require_dtype(&plan.outputs[1], ONLY(I64), PARAM_INVALID));
    TRY(require_rank(x, 0, INNER_FAILURE));
    TRY(find_axis(x, dim, &plan.axis));
    Tensor result = resized(x, plan.axis, 1, keep_dim);
    TRY(require_shape(&plan.outputs[0], result.shape, result.rank, PARAM_INVALID));
    TRY(require_shape(&plan.outputs[1], result.shape, result.rank, PARAM_INVALID));
    REQUIRE(x->dtype != BF16 || !x->rank || x->shape[plan.axis] != 1, INNER_FAILURE,
            "no bf16 median along an axis of length 1");
    plan.scratch_size = length_of(x, plan.axis) * sizeof(uint64_t);
    return make_executor(&plan, size, executor);
}

// ---- GatherNd

static int gather_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *params = &plan->inputs[0], *indices = &plan->inputs[1];
    // Only the fault accepts-wrong-dtype lets this through phase one.
    REQUIRE(params->dtype == plan->outputs[0].dtype, DEVICE_FAULT, "vector core exception: mixed dtypes");
    int tuple_length = indices->shape[indices->rank - 1];
    int64_t slice_size = product(params, tuple_length) * params->item_size;
    for (int64_t tuple = 0; tuple < indices->count / tuple_length; tuple++) {
        int64_t slice = 0;
        for (int axis = 0; axis < tuple_length; axis++) {
            uint64_t bits = get(in[1], tuple * tuple_length + axis, indices->item_size);
            int64_t index = indices->dtype == I32 ? (int32_t)bits : (int64_t)bits, length = params->shape[axis];
            if (index < 0 && plan->allow_negative) index += length;
            REQUIRE(index >= 0 && index < length, DEVICE_FAULT, "vector core exception: an index is out of range");
            slice = slice * length + index;
        }
        memcpy(out[0] + tuple * slice_size, in[0] + slice * slice_size, slice_size);
    }
    return 0;
}

int aclnnGatherNdGetWorkspaceSize(const void *self, const void *tuples, bool allow_negative, void *result,
                                  uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnGatherNd_name, .kernel = gather_kernel, .allow_negative = allow_negative};
    const Tensor *params = &plan.inputs[0], *indices = &plan.inputs[1], *out = &plan.outputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, result));
    REQUIRE(tuples, INNER_FAILURE, "the indices are NULL");
    TRY(add_input(&plan, tuples));
    uint32_t only_on_950 = ONLY(F64) | ONLY(I16) | ONLY(U16) | ONLY(U32) | ONLY(U64);
    uint32_t dtypes = (FLOATS | SIGNED | UNSIGNED | ONLY(BOOL)) & ~(stand_in_is_950() ? 0 : only_on_950);
    TRY(require_dtype(params, dtypes, PARAM_INVALID));
    TRY(require_dtype(out, ONLY(params->dtype), PARAM_INVALID));
    TRY(require_dtype(indices, ONLY(I32) | ONLY(I64), INNER_FAILURE));
    TRY(require_rank(params, 1, PARAM_INVALID));
    TRY(require_rank(indices, 1, PARAM_INVALID));
    TRY(require_rank(out, 0, PARAM_INVALID));
    int rank = indices->rank - 1;
    int64_t tuple_length = indices->shape[rank], shape[MAX_AXES];
    REQUIRE(tuple_length >= 1 && tuple_length <= params->rank, INNER_FAILURE, "a bad tuple length");
    memcpy(shape, indices->shape, sizeof shape);
    for (int axis = tuple_length; axis < params->rank; axis++) shape[rank++] = params->shape[axis];
    TRY(require_shape(out, shape, rank, INNER_FAILURE));
    return make_executor(&plan, size, executor);
}
