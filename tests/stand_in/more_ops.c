// aclnnMaximum, aclnnTopk, aclnnScatterNdUpdate, aclnnCast and aclnnConstantPadNd, for float32 and int32.
// The kernels use each tensor's own item size, so that accepts-wrong-dtype cannot make them overrun.
#include "ops.h"

PHASE_TWO(aclnnMaximum)
PHASE_TWO(aclnnTopk)
PHASE_TWO(aclnnScatterNdUpdate)
PHASE_TWO(aclnnCast)
PHASE_TWO(aclnnConstantPadNd)

#define DTYPES (ONLY(F32) | ONLY(I32))

typedef union {
    uint32_t bits;
    int32_t integer;
    float real;
} Element;

static int require_operand(const Tensor *t, uint32_t dtypes, int least_rank) {
    TRY(require_dtype(t, dtypes, PARAM_INVALID));
    return require_rank(t, least_rank, PARAM_INVALID);
}

static int require_result(const Tensor *t, int dtype, const int64_t *shape, int rank) {
    TRY(require_operand(t, ONLY(dtype), 0));
    return require_shape(t, shape, rank, PARAM_INVALID);
}

// ---- Maximum

static int64_t length_from_end(const Tensor *t, int back) {
    return back <= t->rank ? t->shape[t->rank - back] : 1;
}

// The element of `t` that broadcasts to element `i` of `result`.
static uint64_t get_broadcast(const Tensor *t, const uint8_t *data, const Tensor *result, int64_t i) {
    int64_t at = 0, step = 1;
    for (int back = 1; back <= t->rank; back++) {
        if (length_from_end(t, back) > 1) at += i % length_from_end(result, back) * step;
        step *= length_from_end(t, back);
        i /= length_from_end(result, back);
    }
    return get(data, at, t->item_size);
}

static int maximum_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *result = &plan->outputs[0];
    Encoding type = encoding_of(&plan->inputs[0]);
    for (int64_t i = 0; i < result->count; i++) {
        uint64_t a = get_broadcast(&plan->inputs[0], in[0], result, i);
        uint64_t b = get_broadcast(&plan->inputs[1], in[1], result, i);
        put(out[0], i, result->item_size, key_of(a, type) >= key_of(b, type) ? a : b);
    }
    return 0;
}

int aclnnMaximumGetWorkspaceSize(const void *self, const void *other, void *out, uint64_t *size,
                                 void **executor) {
    Plan plan = {.api = aclnnMaximum_name, .kernel = maximum_kernel};
    const Tensor *x = &plan.inputs[0], *y = &plan.inputs[1];
    TRY(add_input(&plan, self));
    TRY(add_input(&plan, other));
    TRY(add_output(&plan, out));
    TRY(require_operand(x, DTYPES, 0));
    TRY(require_operand(y, ONLY(x->dtype), 0));
    int rank = x->rank > y->rank ? x->rank : y->rank;
    int64_t shape[MAX_AXES];
    for (int back = 1; back <= rank; back++) {
        int64_t a = length_from_end(x, back), b = length_from_end(y, back);
        REQUIRE(a == b || a == 1 || b == 1, PARAM_INVALID, "the shapes do not broadcast");
        shape[rank - back] = a == 1 ? b : a;
    }
    TRY(require_result(&plan.outputs[0], x->dtype, shape, rank));
    return make_executor(&plan, size, executor);
}

// ---- Topk

typedef struct {
    uint64_t key;
    int64_t index;
} Candidate;

// The index breaks ties, because qsort need not be stable.
static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static int topk_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    const Tensor *x = &plan->inputs[0];
    Encoding type = encoding_of(x);
    int64_t length = x->shape[plan->axis], step = product(x, plan->axis + 1);
    Candidate *candidates = scratch;
    for (int64_t row = 0; row < x->count / length; row++) {
        int64_t from = row / step * length * step + row % step, to = row / step * plan->k * step + row % step;
        for (int64_t i = 0; i < length; i++) {
            uint64_t key = key_of(get(in[0], from + i * step, x->item_size), type);
            candidates[i] = (Candidate){plan->largest ? ~key : key, i};
        }
        qsort(candidates, length, sizeof *candidates, compare_candidates);
        for (int64_t i = 0; i < plan->k; i++, to += step) {
            int64_t index = candidates[i].index;
            put(out[0], to, plan->outputs[0].item_size, get(in[0], from + index * step, x->item_size));
            put(out[1], to, plan->outputs[1].item_size, index);
        }
    }
    return 0;
}

int aclnnTopkGetWorkspaceSize(const void *self, int64_t k, int64_t dim, bool largest, void *values,
                              void *indices, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnTopk_name, .kernel = topk_kernel, .k = k, .largest = largest};
    const Tensor *x = &plan.inputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, values));
    TRY(add_output(&plan, indices));
    TRY(require_operand(x, DTYPES, 1));
    REQUIRE(dim >= -x->rank && dim < x->rank, PARAM_INVALID, "dim %lld is out of range", (long long)dim);
    plan.axis = dim < 0 ? dim + x->rank : dim;
    REQUIRE(k >= 0 && k <= x->shape[plan.axis], PARAM_INVALID, "k %lld is out of range", (long long)k);
    int64_t shape[MAX_AXES];
    memcpy(shape, x->shape, sizeof shape);
    shape[plan.axis] = k;
    TRY(require_result(&plan.outputs[0], x->dtype, shape, x->rank));
    TRY(require_result(&plan.outputs[1], I64, shape, x->rank));
    plan.scratch_size = x->shape[plan.axis] * sizeof(Candidate);
    return make_executor(&plan, size, executor);
}

// ---- ScatterNdUpdate

static int scatter_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *var = &plan->inputs[0], *indices = &plan->inputs[1], *updates = &plan->inputs[2];
    int tuple_length = indices->shape[indices->rank - 1];
    int64_t slice_count = product(var, tuple_length);
    memcpy(out[0], in[0], var->count * var->item_size);
    for (int64_t tuple = 0; tuple < indices->count / tuple_length; tuple++) {
        int64_t slice = 0;
        for (int axis = 0; axis < tuple_length; axis++) {
            uint64_t bits = get(in[1], tuple * tuple_length + axis, indices->item_size);
            int64_t index = indices->dtype == I32 ? (int32_t)bits : (int64_t)bits, length = var->shape[axis];
            if (index < 0) index += length;
            REQUIRE(index >= 0 && index < length, DEVICE_FAULT,
                    "vector core exception: an index is out of range");
            slice = slice * length + index;
        }
        for (int64_t i = 0; i < slice_count; i++) {
            uint64_t bits = get(in[2], tuple * slice_count + i, updates->item_size);
            put(out[0], slice * slice_count + i, var->item_size, bits);
        }
    }
    return 0;
}

int aclnnScatterNdUpdateGetWorkspaceSize(void *var_ref, const void *tuples, const void *values,
                                         uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnScatterNdUpdate_name, .kernel = scatter_kernel};
    const Tensor *var = &plan.inputs[0], *indices = &plan.inputs[1], *updates = &plan.inputs[2];
    TRY(add_input(&plan, var_ref));
    TRY(add_input(&plan, tuples));
    TRY(add_input(&plan, values));
    TRY(add_output(&plan, var_ref));
    TRY(require_operand(var, DTYPES, 1));
    TRY(require_operand(indices, ONLY(I32) | ONLY(I64), 1));
    TRY(require_operand(updates, ONLY(var->dtype), 0));
    int rank = indices->rank - 1;
    int64_t tuple_length = indices->shape[rank], shape[MAX_AXES];
    REQUIRE(tuple_length >= 1 && tuple_length <= var->rank, PARAM_INVALID, "a bad tuple length");
    memcpy(shape, indices->shape, sizeof shape);
    for (int axis = tuple_length; axis < var->rank; axis++) shape[rank++] = var->shape[axis];
    REQUIRE(has_shape(updates, shape, rank), PARAM_INVALID, "the updates have the wrong shape");
    return make_executor(&plan, size, executor);
}

// ---- Cast

static int cast_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *from = &plan->inputs[0], *to = &plan->outputs[0];
    for (int64_t i = 0; i < from->count; i++) {
        Element x = {get(in[0], i, from->item_size)}, y = x;
        if (from->dtype == F32 && to->dtype == I32) y.integer = x.real;
        if (from->dtype == I32 && to->dtype == F32) y.real = x.integer;
        put(out[0], i, to->item_size, y.bits);
    }
    return 0;
}

int aclnnCastGetWorkspaceSize(const void *self, int dtype, void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnCast_name, .kernel = cast_kernel};
    const Tensor *x = &plan.inputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, out));
    TRY(require_operand(x, DTYPES, 0));
    REQUIRE(dtype == F32 || dtype == I32, PARAM_INVALID, "no cast to dtype %d", dtype);
    TRY(require_result(&plan.outputs[0], dtype, x->shape, x->rank));
    return make_executor(&plan, size, executor);
}

// ---- ConstantPadNd

static int pad_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *x = &plan->inputs[0], *result = &plan->outputs[0];
    for (int64_t i = 0; i < result->count; i++) put(out[0], i, result->item_size, plan->fill_bits);
    for (int64_t i = 0; i < x->count; i++) {
        int64_t rest = i, at = 0, step = 1;
        for (int axis = x->rank - 1; axis >= 0; axis--) {
            at += (plan->pad_before[axis] + rest % x->shape[axis]) * step;
            step *= result->shape[axis];
            rest /= x->shape[axis];
        }
        put(out[0], at, result->item_size, get(in[0], i, x->item_size));
    }
    return 0;
}

static int plan_fill(Plan *plan, const Scalar *value) {
    REQUIRE(value->dtype == F64 || value->dtype == I64, PARAM_INVALID, "the value is no double or int64");
    double number = value->dtype == F64 ? value->real : value->integer;
    // Straight from the int64, because a way through a double would round twice.
    Element fill = {.real = value->dtype == F64 ? (float)value->real : (float)value->integer};
    if (plan->inputs[0].dtype == I32) {
        REQUIRE(number >= INT32_MIN && number <= INT32_MAX, PARAM_INVALID, "the value does not fit an int32");
        fill.integer = number;
    }
    plan->fill_bits = fill.bits;
    return 0;
}

int aclnnConstantPadNdGetWorkspaceSize(const void *self, const void *pad_handle, const void *value_handle,
                                       void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnConstantPadNd_name, .kernel = pad_kernel, .runs_on_empty_input = true};
    const Tensor *x = &plan.inputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, out));
    REQUIRE(pad_handle && value_handle, PARAM_NULLPTR, "the pads or the value are NULL");
    const IntArray *pad = stand_in_find(INT_ARRAY, pad_handle);
    const Scalar *value = stand_in_find(SCALAR, value_handle);
    REQUIRE(pad && value, INNER_FAILURE, "the pads are no live array, or the value is no live scalar");
    TRY(require_operand(x, DTYPES, 0));
    TRY(plan_fill(&plan, value));
    REQUIRE(pad->length % 2 == 0 && pad->length <= 2u * x->rank, PARAM_INVALID, "a bad number of pads");
    int64_t shape[MAX_AXES];
    memcpy(shape, x->shape, sizeof shape);
    for (int i = 0; i < (int)pad->length; i++) {
        int axis = x->rank - 1 - i / 2;
        int64_t width = pad->values[i];
        REQUIRE(width >= 0 && width <= INT64_MAX - shape[axis], PARAM_INVALID, "a pad is out of range");
        shape[axis] += width;
        if (i % 2 == 0) plan.pad_before[axis] = width;
    }
    TRY(require_result(&plan.outputs[0], x->dtype, shape, x->rank));
    return make_executor(&plan, size, executor);
}
