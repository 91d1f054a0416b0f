// The ops on tensors that broadcast. As the vendor's do, they promote their inputs and cast their result.
#include "ops.h"

PHASE_TWO(aclnnMaximum)
PHASE_TWO(aclnnMinimum)
PHASE_TWO(aclnnEqTensor)
PHASE_TWO(aclnnGtTensor)
PHASE_TWO(aclnnSWhere)

#define USUAL (FLOATS | USUAL_INTEGERS | ONLY(BOOL))

static int64_t length_from_end(const Tensor *t, int back) {
    return back <= t->rank ? t->shape[t->rank - back] : 1;
}

// The element of `t` that broadcasts to element `i` of `result`, in this dtype.
static uint64_t get_broadcast(const Tensor *t, const uint8_t *data, const Tensor *result, int64_t i, int dtype) {
    int64_t at = 0, step = 1;
    for (int back = 1; back <= t->rank; back++) {
        if (length_from_end(t, back) > 1) at += i % length_from_end(result, back) * step;
        step *= length_from_end(t, back);
        i /= length_from_end(result, back);
    }
    return convert(get(data, at, t->item_size), t->dtype, dtype);
}

static uint64_t combine(const char *api, uint64_t a, uint64_t b, Encoding type) {
    uint64_t left = key_of(a, type), right = key_of(b, type);
    bool has_nan = type.infinity && (left == UINT64_MAX || right == UINT64_MAX);
    if (api == aclnnEqTensor_name) return !has_nan && left == right;
    if (api == aclnnGtTensor_name) return !has_nan && left > right;
    return (left > right) == (has_nan || api == aclnnMaximum_name) ? a : b;
}

// The inputs are self, other and, for aclnnSWhere, the condition.
static int broadcast_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *result = &plan->outputs[0];
    Encoding type = encoding_of(plan->computed_as);
    int gives = plan->api == aclnnEqTensor_name || plan->api == aclnnGtTensor_name ? BOOL : plan->computed_as;
    for (int64_t i = 0; i < result->count; i++) {
        uint64_t a = get_broadcast(&plan->inputs[0], in[0], result, i, plan->computed_as);
        uint64_t b = get_broadcast(&plan->inputs[1], in[1], result, i, plan->computed_as), bits;
        if (plan->api == aclnnSWhere_name) bits = get_broadcast(&plan->inputs[2], in[2], result, i, BOOL) ? a : b;
        else bits = combine(plan->api, a, b, type);
        put(out[0], i, result->item_size, convert(bits, gives, result->dtype));
    }
    return 0;
}

static int promote(int a, int b, int *dtype) {
    uint32_t both = ONLY(a) | ONLY(b);
    REQUIRE(a == b || !(both & UNSIGNED & ~ONLY(U8)), PARAM_INVALID, "dtypes %d and %d do not promote", a, b);
    static const int widest_first[] = {F64, F32, F16, BF16, I64, I32, I16, I8, U8};
    *dtype = both == (ONLY(F16) | ONLY(BF16)) ? F32 : both == (ONLY(I8) | ONLY(U8)) ? I16 : a;
    if (!(both & ONLY(*dtype))) return 0;
    for (int i = sizeof widest_first / sizeof *widest_first - 1; i >= 0; i--)
        if (both & ONLY(widest_first[i])) *dtype = widest_first[i];
    return 0;
}

static int require_broadcast(const Plan *plan) {
    Tensor all = {0};
    for (int i = 0; i < plan->input_count; i++) {
        TRY(require_rank(&plan->inputs[i], 0, PARAM_INVALID));
        if (plan->inputs[i].rank > all.rank) all.rank = plan->inputs[i].rank;
    }
    for (int back = 1; back <= all.rank; back++) {
        int64_t length = 1;
        for (int i = 0; i < plan->input_count; i++) {
            int64_t own = length_from_end(&plan->inputs[i], back);
            REQUIRE(own == length || own == 1 || length == 1, PARAM_INVALID, "the shapes do not broadcast");
            if (own != 1) length = own;
        }
        all.shape[all.rank - back] = length;
    }
    return require_shape(&plan->outputs[0], all.shape, all.rank, PARAM_INVALID);
}

// A run is a row of neighbouring axes on which the two lengths all agree, or all differ.
static int count_runs(const Tensor *x, const Tensor *y) {
    int runs = 0, last = -1;
    for (int back = 1; back <= x->rank || back <= y->rank; back++) {
        int agree = length_from_end(x, back) == length_from_end(y, back);
        runs += agree != last;
        last = agree;
    }
    return runs;
}

static int plan_broadcast(const char *api, uint32_t dtypes, const void *condition, const void *self,
                          const void *other, void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = api, .kernel = broadcast_kernel};
    const Tensor *x = &plan.inputs[0], *y = &plan.inputs[1];
    bool is_where = api == aclnnSWhere_name, is_extreme = api == aclnnMaximum_name || api == aclnnMinimum_name;
    TRY(add_input(&plan, self));
    TRY(add_input(&plan, other));
    if (is_where) TRY(add_input(&plan, condition));
    TRY(add_output(&plan, out));
    if (stand_in_is_first_generation() && !(is_where && stand_in_is_310p())) dtypes &= ~ONLY(BF16);
    TRY(require_listed(x, dtypes));
    TRY(require_listed(y, dtypes));
    if (is_where) TRY(require_listed(&plan.inputs[2], ONLY(BOOL) | ONLY(U8)));
    TRY(promote(x->dtype, y->dtype, &plan.computed_as));
    if (is_extreme && plan.computed_as != BOOL) dtypes &= ~ONLY(BOOL);
    TRY(require_listed(&plan.outputs[0], dtypes));
    TRY(require_broadcast(&plan));
    bool has_few_routes = api == aclnnMinimum_name && (plan.computed_as == F64 || plan.computed_as == I16);
    REQUIRE(!has_few_routes || count_runs(x, y) < 6, PARAM_INVALID, "the shapes differ in too many places");
    return make_executor(&plan, size, executor);
}

int aclnnMaximumGetWorkspaceSize(const void *self, const void *other, void *out, uint64_t *size, void **executor) {
    return plan_broadcast(aclnnMaximum_name, USUAL, NULL, self, other, out, size, executor);
}

int aclnnMinimumGetWorkspaceSize(const void *self, const void *other, void *out, uint64_t *size, void **executor) {
    return plan_broadcast(aclnnMinimum_name, USUAL, NULL, self, other, out, size, executor);
}

int aclnnEqTensorGetWorkspaceSize(const void *self, const void *other, void *out, uint64_t *size, void **executor) {
    uint32_t more = stand_in_is_first_generation() ? ONLY(U32) | ONLY(U64) : on_950(ONLY(U64));
    return plan_broadcast(aclnnEqTensor_name, USUAL | more, NULL, self, other, out, size, executor);
}

int aclnnGtTensorGetWorkspaceSize(const void *self, const void *other, void *out, uint64_t *size, void **executor) {
    return plan_broadcast(aclnnGtTensor_name, EVERY_DTYPE, NULL, self, other, out, size, executor);
}

int aclnnSWhereGetWorkspaceSize(const void *condition, const void *self, const void *other, void *out,
                                uint64_t *size, void **executor) {
    return plan_broadcast(aclnnSWhere_name, EVERY_DTYPE, condition, self, other, out, size, executor);
}
