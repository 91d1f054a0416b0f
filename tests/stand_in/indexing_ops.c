// The ops that move elements to or from the places of an index. A bad index is a fault on the device.
// The kernels use each tensor's own item size, so that accepts-wrong-dtype cannot make them overrun.
#include "ops.h"

PHASE_TWO(aclnnGather)
PHASE_TWO(aclnnIndexSelect)
PHASE_TWO(aclnnScatter)
PHASE_TWO(aclnnScatterNd)
PHASE_TWO(aclnnScatterNdUpdate)

// Element `i` of the index, which is every op's second input, as a position on an axis of this length.
static int read_index(const Plan *plan, uint8_t *const in[], int64_t i, int64_t length, int64_t *position) {
    const Tensor *index = &plan->inputs[1];
    *position = convert(get(in[1], i, index->item_size), index->dtype, I64);
    if (*position < 0 && plan->allow_negative) *position += length;
    REQUIRE(*position >= 0 && *position < length, DEVICE_FAULT, "vector core exception: an index is out of range");
    return 0;
}

// The element of `t` with the coordinates of element `i` of `index`, but for `position` along `axis`, if any.
static int64_t place_in(const Tensor *t, const Tensor *index, int64_t i, int axis, int64_t position) {
    int64_t at = 0, step = 1;
    for (int each = axes_of(t) - 1; each >= 0; each--) {
        at += (each == axis ? position : i % length_of(index, each)) * step;
        step *= length_of(t, each);
        i /= length_of(index, each);
    }
    return at;
}

static int require_within(const Tensor *index, const Tensor *t, int but_for_axis) {
    REQUIRE(axes_of(index) == axes_of(t), PARAM_INVALID, "the index has another rank");
    for (int axis = 0; axis < axes_of(t); axis++)
        REQUIRE(axis == but_for_axis || length_of(index, axis) <= length_of(t, axis), PARAM_INVALID,
                "the index is too long on axis %d", axis);
    return 0;
}

static void copy_first_input(const Plan *plan, uint8_t *const in[], uint8_t *const out[]) {
    for (int64_t i = 0; i < plan->inputs[0].count; i++)
        put(out[0], i, plan->outputs[0].item_size, get(in[0], i, plan->inputs[0].item_size));
}

// ---- Gather and IndexSelect

static int gather_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *x = &plan->inputs[0], *result = &plan->outputs[0];
    int64_t step = product(result, plan->axis + 1), position;
    for (int64_t i = 0; i < result->count; i++) {
        int64_t which = plan->api == aclnnGather_name ? i : i / step % plan->inputs[1].count;
        TRY(read_index(plan, in, which, length_of(x, plan->axis), &position));
        put(out[0], i, result->item_size, get(in[0], place_in(x, result, i, plan->axis, position), x->item_size));
    }
    return 0;
}

static int plan_gather(Plan *plan, const void *self, int64_t dim, const void *index, void *out) {
    TRY(add_input(plan, self));
    TRY(add_input(plan, index));
    TRY(add_output(plan, out));
    TRY(require_operand(&plan->inputs[0], EVERY_DTYPE, 0));
    TRY(require_operand(&plan->outputs[0], ONLY(plan->inputs[0].dtype), 0));
    plan->kernel = gather_kernel;
    return find_axis(&plan->inputs[0], dim, &plan->axis);
}

int aclnnGatherGetWorkspaceSize(const void *self, int64_t dim, const void *positions, void *out, uint64_t *size,
                                void **executor) {
    Plan plan = {.api = aclnnGather_name, .allow_negative = true};
    const Tensor *x = &plan.inputs[0], *index = &plan.inputs[1];
    TRY(plan_gather(&plan, self, dim, positions, out));
    if (index->count) TRY(require_listed(index, INDICES));
    TRY(require_within(index, x, plan.axis));
    TRY(require_shape(&plan.outputs[0], index->shape, index->rank, PARAM_INVALID));
    REQUIRE(length_of(x, plan.axis) || !index->count, PARAM_INVALID, "the axis is empty");
    return make_executor(&plan, size, executor);
}

int aclnnIndexSelectGetWorkspaceSize(const void *self, int64_t dim, const void *positions, void *out,
                                     uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnIndexSelect_name};
    const Tensor *x = &plan.inputs[0], *index = &plan.inputs[1];
    TRY(plan_gather(&plan, self, dim, positions, out));
    TRY(require_listed(index, INDICES));
    REQUIRE(index->rank <= 1, PARAM_INVALID, "the index is no list");
    REQUIRE(x->rank || (index->rank && index->count == 1), PARAM_INVALID, "a scalar needs a list of one index");
    Tensor result = resized(x, plan.axis, index->count, true);
    if (x->count && index->count) TRY(require_shape(&plan.outputs[0], result.shape, result.rank, PARAM_INVALID));
    else plan.kernel = NULL;
    return make_executor(&plan, size, executor);
}

// ---- Scatter

static int scatter_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *x = &plan->inputs[0], *index = &plan->inputs[1], *src = &plan->inputs[2];
    copy_first_input(plan, in, out);
    for (int64_t i = 0, position; i < index->count; i++) {
        TRY(read_index(plan, in, i, length_of(x, plan->axis), &position));
        uint64_t bits = get(in[2], place_in(src, index, i, -1, 0), src->item_size);
        put(out[0], place_in(x, index, i, plan->axis, position), plan->outputs[0].item_size, bits);
    }
    return 0;
}

int aclnnScatterGetWorkspaceSize(const void *self, int64_t dim, const void *positions, const void *values,
                                 int64_t reduce, void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnScatter_name, .kernel = scatter_kernel};
    const Tensor *x = &plan.inputs[0], *index = &plan.inputs[1], *src = &plan.inputs[2];
    TRY(add_input(&plan, self));
    TRY(add_input(&plan, positions));
    TRY(add_input(&plan, values));
    TRY(add_output(&plan, out));
    TRY(require_operand(x, FLOATS | USUAL_INTEGERS | ONLY(BOOL), 0));
    TRY(require_operand(index, INDICES, 0));
    TRY(require_operand(src, ONLY(x->dtype), 0));
    TRY(require_result(&plan.outputs[0], ONLY(x->dtype), x->shape, x->rank));
    TRY(find_axis(x, dim, &plan.axis));
    REQUIRE(stand_in_is_950() || (index->rank == x->rank && src->rank == x->rank), PARAM_INVALID, "the ranks differ");
    TRY(require_within(index, x, plan.axis));
    TRY(require_within(index, src, -1));
    REQUIRE(reduce == 0, PARAM_INVALID, "the stand-in has no reduce %lld", (long long)reduce);
    return make_executor(&plan, size, executor);
}

// ---- ScatterNd and ScatterNdUpdate

static int scatter_nd_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *x = &plan->inputs[0], *indices = &plan->inputs[1], *updates = &plan->inputs[2];
    int tuple_length = indices->shape[indices->rank - 1];
    int64_t slice_count = product(x, tuple_length);
    copy_first_input(plan, in, out);
    for (int64_t tuple = 0; tuple < indices->count / tuple_length; tuple++) {
        int64_t slice = 0, position;
        for (int axis = 0; axis < tuple_length; axis++) {
            TRY(read_index(plan, in, tuple * tuple_length + axis, x->shape[axis], &position));
            slice = slice * x->shape[axis] + position;
        }
        for (int64_t i = 0; i < slice_count; i++) {
            uint64_t bits = get(in[2], tuple * slice_count + i, updates->item_size);
            put(out[0], slice * slice_count + i, plan->outputs[0].item_size, bits);
        }
    }
    return 0;
}

static int plan_scatter_nd(Plan *plan, uint32_t dtypes, const void *data, const void *tuples, const void *values,
                           void *out) {
    const Tensor *x = &plan->inputs[0], *indices = &plan->inputs[1], *updates = &plan->inputs[2];
    TRY(add_input(plan, data));
    TRY(add_input(plan, tuples));
    TRY(add_input(plan, values));
    TRY(add_output(plan, out));
    TRY(require_dtype(x, dtypes, PARAM_INVALID));
    TRY(require_listed(indices, INDICES));
    TRY(require_listed(updates, ONLY(x->dtype)));
    REQUIRE(indices->rank, PARAM_INVALID, "the indices are a scalar");
    int rank = indices->rank - 1;
    int64_t tuple_length = indices->shape[rank], shape[2 * MAX_AXES];
    REQUIRE(tuple_length >= 1 && tuple_length <= x->rank, PARAM_INVALID, "a bad tuple length");
    memcpy(shape, indices->shape, sizeof indices->shape);
    for (int axis = tuple_length; axis < x->rank; axis++) shape[rank++] = x->shape[axis];
    REQUIRE(has_shape(updates, shape, rank), PARAM_INVALID, "the updates have the wrong shape");
    plan->kernel = scatter_nd_kernel;
    return 0;
}

// Unlike the vendor's, it leaves `data` alone, and writes `out` even if there are no updates.
int aclnnScatterNdGetWorkspaceSize(const void *data, const void *indices, const void *updates, void *out,
                                   uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnScatterNd_name};
    const Tensor *x = &plan.inputs[0];
    TRY(plan_scatter_nd(&plan, USUAL_FLOATS | ONLY(BOOL), data, indices, updates, out));
    for (int i = 0; i < 3; i++) TRY(require_rank(&plan.inputs[i], 1, PARAM_INVALID));
    TRY(require_result(&plan.outputs[0], ONLY(x->dtype), x->shape, x->rank));
    return make_executor(&plan, size, executor);
}

int aclnnScatterNdUpdateGetWorkspaceSize(void *var, const void *tuples, const void *updates, uint64_t *size,
                                         void **executor) {
    Plan plan = {.api = aclnnScatterNdUpdate_name};
    const Tensor *indices = &plan.inputs[1];
    uint32_t integers = ONLY(I8) | ONLY(I64) | (stand_in_is_950() ? ONLY(U8) : ONLY(I16) | ONLY(I32));
    TRY(plan_scatter_nd(&plan, USUAL_FLOATS | ONLY(BOOL) | integers, var, tuples, updates, var));
    REQUIRE(indices->rank >= 2, PARAM_INVALID, "the indices need two axes");  // no rank is too high
    REQUIRE(indices->shape[indices->rank - 1] <= 7, PARAM_INVALID, "the tuples are too long");
    return make_executor(&plan, size, executor);
}
