// The ops that move elements to places that an aclIntArray decides. Their plans differ, but not their kernel.
#include "ops.h"

PHASE_TWO(aclnnPermute)
PHASE_TWO(aclnnFlip)
PHASE_TWO(aclnnConstantPadNd)

static int moving_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *result = &plan->outputs[0];
    Tensor x = plan->inputs[0];
    make_dense(&x);
    for (int64_t i = 0; i < result->count; i++) {
        int64_t rest = i, at = 0;
        bool is_inside = true;
        for (int axis = result->rank - 1; axis >= 0; axis--) {
            int from = plan->sources[axis].axis;
            int64_t position = plan->sources[axis].start + rest % result->shape[axis] * plan->sources[axis].step;
            is_inside &= position >= 0 && position < x.shape[from];
            at += position * x.strides[from];
            rest /= result->shape[axis];
        }
        put(out[0], i, result->item_size, is_inside ? get(in[0], at, x.item_size) : plan->fill_bits);
    }
    return 0;
}

// Plans a plain copy, for the op to change.
static int plan_move(Plan *plan, uint32_t dtypes, const void *self, const void *list, void *out,
                     const IntArray **array) {
    const Tensor *x = &plan->inputs[0];
    TRY(add_input(plan, self));
    TRY(add_output(plan, out));
    REQUIRE(list, PARAM_NULLPTR, "an array is NULL");
    *array = stand_in_find(INT_ARRAY, list);
    REQUIRE(*array, INNER_FAILURE, "%p is no live array", list);
    TRY(require_operand(x, dtypes, 0));
    TRY(require_listed(&plan->outputs[0], ONLY(x->dtype)));
    REQUIRE(plan->outputs[0].rank == x->rank, PARAM_INVALID, "the output has another rank");
    for (int axis = 0; axis < x->rank; axis++) plan->sources[axis].axis = axis, plan->sources[axis].step = 1;
    plan->kernel = moving_kernel;
    return 0;
}

static int find_distinct_axes(const Tensor *x, const IntArray *dims, int *axes) {
    uint32_t seen = 0;
    for (uint64_t i = 0; i < dims->length; i++) {
        TRY(find_axis(x, dims->values[i], &axes[i]));
        REQUIRE(!(seen >> axes[i] & 1), PARAM_INVALID, "axis %d is named twice", axes[i]);
        seen |= 1u << axes[i];
    }
    return 0;
}

int aclnnPermuteGetWorkspaceSize(const void *self, const void *list, void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnPermute_name};
    const Tensor *x = &plan.inputs[0], *y = &plan.outputs[0];
    const IntArray *dims;
    int axes[MAX_AXES];
    int64_t shape[MAX_AXES];
    TRY(plan_move(&plan, EVERY_DTYPE, self, list, out, &dims));
    REQUIRE(dims->length == (uint64_t)x->rank, PARAM_INVALID, "there is not one dim for each axis");
    TRY(find_distinct_axes(x, dims, axes));
    for (int i = 0; i < x->rank; i++) shape[i] = x->shape[plan.sources[i].axis = axes[i]];
    if (x->count || y->count) TRY(require_shape(y, shape, x->rank, PARAM_INVALID));
    return make_executor(&plan, size, executor);
}

int aclnnFlipGetWorkspaceSize(const void *self, const void *list, void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnFlip_name};
    const Tensor *x = &plan.inputs[0];
    const IntArray *dims;
    int axes[MAX_AXES];
    TRY(plan_move(&plan, FLOATS | USUAL_INTEGERS | ONLY(BOOL) | on_950(UNSIGNED), self, list, out, &dims));
    TRY(find_distinct_axes(x, dims, axes));
    TRY(require_shape(&plan.outputs[0], x->shape, x->rank, PARAM_INVALID));
    for (uint64_t i = 0; i < dims->length; i++) {
        plan.sources[axes[i]].start = length_of(x, axes[i]) - 1;
        plan.sources[axes[i]].step = -1;
    }
    return make_executor(&plan, size, executor);
}

int aclnnConstantPadNdGetWorkspaceSize(const void *self, const void *list, const void *scalar, void *out,
                                       uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnConstantPadNd_name, .runs_on_empty_input = true};
    const Tensor *x = &plan.inputs[0];
    const IntArray *pad;
    REQUIRE(scalar, PARAM_NULLPTR, "the value is NULL");
    TRY(plan_move(&plan, EVERY_DTYPE, self, list, out, &pad));
    const Scalar *value = stand_in_find(SCALAR, scalar);
    REQUIRE(value, INNER_FAILURE, "%p is no live scalar", scalar);
    plan.fill_bits = convert(value->bits, value->dtype, x->dtype);
    REQUIRE(pad->length % 2 == 0 && pad->length <= 2u * x->rank, PARAM_INVALID, "a bad number of pads");
    Tensor result = *x;
    bool adds = false, has_empty_axis = false;
    for (int i = 0; i < (int)pad->length; i += 2) {
        int axis = x->rank - 1 - i / 2;
        int64_t before = pad->values[i], after = pad->values[i + 1], length = x->shape[axis];
        REQUIRE(before >= -length && after >= -length, PARAM_INVALID, "a pad cuts off more than there is");
        REQUIRE(before <= INT64_MAX / 4 && after <= INT64_MAX / 4, PARAM_INVALID, "a pad is too wide");
        result.shape[axis] += before + after;
        REQUIRE(result.shape[axis] >= 0, PARAM_INVALID, "the pads cut off more than there is");
        plan.sources[axis].start = -before;
        adds |= before > 0 || after > 0;
        has_empty_axis |= !result.shape[axis];
    }
    REQUIRE(!(adds && has_empty_axis), PARAM_INVALID, "a pad adds to an empty result");
    TRY(require_shape(&plan.outputs[0], result.shape, result.rank, PARAM_INVALID));
    return make_executor(&plan, size, executor);
}
