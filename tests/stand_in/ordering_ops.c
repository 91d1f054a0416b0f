// The ops that order the elements along an axis. Each takes its flags at their word, so that a wrong one
// shows: a sort that need not be stable is not, and a top k that need not be sorted comes backwards.
#include "ops.h"

PHASE_TWO(aclnnSort)
PHASE_TWO(aclnnTopk)
PHASE_TWO(aclnnKthvalue)
PHASE_TWO(aclnnArgMax)
PHASE_TWO(aclnnArgMin)

#define USUAL (USUAL_FLOATS | USUAL_INTEGERS)

// ---- Sort, Topk and Kthvalue

typedef struct {
    uint64_t key;
    int64_t tie_breaker;  // the position, or its negative
} Candidate;

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->tie_breaker > b->tie_breaker) - (a->tie_breaker < b->tie_breaker);
}

// Where a row starts, if the rows have this length and their elements lie `step` apart.
static int64_t row_start(int64_t row, int64_t length, int64_t step) {
    return row / step * length * step + row % step;
}

// Of each sorted row, it gives as many places as the outputs have, up to the k-th.
static int sorting_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    const Tensor *x = &plan->inputs[0], *values = &plan->outputs[0];
    Encoding type = encoding_of(x->dtype);
    int64_t length = length_of(x, plan->axis), step = product(x, plan->axis + 1);
    int64_t rows = x->count / length, taken = values->count / rows;
    Candidate *candidates = scratch;
    for (int64_t row = 0; row < rows; row++) {
        int64_t from = row_start(row, length, step), to = row_start(row, taken, step);
        for (int64_t i = 0; i < length; i++) {
            uint64_t key = key_of(get(in[0], from + i * step, x->item_size), type);
            candidates[i] = (Candidate){plan->descending ? ~key : key, plan->last_tie_first ? -i : i};
        }
        qsort(candidates, length, sizeof *candidates, compare_candidates);
        for (int64_t i = 0; i < taken; i++, to += step) {
            int64_t at = llabs(candidates[plan->backwards ? plan->k - 1 - i : plan->k - taken + i].tie_breaker);
            uint64_t bits = get(in[0], from + at * step, x->item_size);
            put(out[0], to, values->item_size, convert(bits, x->dtype, values->dtype));
            put(out[1], to, plan->outputs[1].item_size, at);
        }
    }
    return 0;
}

static int plan_sorting(Plan *plan, const void *self, int64_t dim, void *values, void *indices) {
    TRY(add_input(plan, self));
    TRY(add_output(plan, values));
    TRY(add_output(plan, indices));
    TRY(require_listed(&plan->outputs[1], ONLY(I64)));
    TRY(find_axis(&plan->inputs[0], dim, &plan->axis));
    plan->kernel = sorting_kernel;
    plan->scratch_size = length_of(&plan->inputs[0], plan->axis) * sizeof(Candidate);
    return 0;
}

int aclnnSortGetWorkspaceSize(const void *self, bool stable, int64_t dim, bool descending, void *values,
                              void *indices, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnSort_name, .descending = descending, .last_tie_first = !stable};
    const Tensor *x = &plan.inputs[0];
    uint32_t dtypes = USUAL | ONLY(BOOL) | on_950(UNSIGNED);
    TRY(plan_sorting(&plan, self, dim, values, indices));
    TRY(require_listed(x, dtypes));  // of any rank
    TRY(require_listed(&plan.outputs[0], stand_in_is_950() ? dtypes : dtypes | ONLY(F64)));
    for (int i = 0; i < 2; i++) TRY(require_shape(&plan.outputs[i], x->shape, x->rank, PARAM_INVALID));
    plan.k = length_of(x, plan.axis);
    return make_executor(&plan, size, executor);
}

int aclnnTopkGetWorkspaceSize(const void *self, int64_t k, int64_t dim, bool largest, bool sorted, void *values,
                              void *indices, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnTopk_name, .k = k, .descending = largest, .backwards = !sorted};
    const Tensor *x = &plan.inputs[0];
    TRY(plan_sorting(&plan, self, dim, values, indices));
    TRY(require_operand(x, USUAL | ONLY(F64) | on_950(UNSIGNED), 0));
    TRY(require_listed(&plan.outputs[0], ONLY(x->dtype)));
    REQUIRE(k >= 0 && k <= length_of(x, plan.axis), PARAM_INVALID, "k %lld is out of range", (long long)k);
    Tensor result = resized(x, plan.axis, k, true);
    if (!x->count || !plan.outputs[0].count || !plan.outputs[1].count) plan.kernel = NULL;
    else for (int i = 0; i < 2; i++) TRY(require_copyable(&plan.outputs[i], result.shape, result.rank));
    REQUIRE(k || !plan.kernel, PARAM_INVALID, "an output has the wrong shape");  // for a scalar
    return make_executor(&plan, size, executor);
}

int aclnnKthvalueGetWorkspaceSize(const void *self, int64_t k, int64_t dim, bool keep_dim, void *values,
                                  void *indices, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnKthvalue_name, .k = k};
    const Tensor *x = &plan.inputs[0];
    TRY(plan_sorting(&plan, self, dim, values, indices));
    TRY(require_operand(x, USUAL | on_950(UNSIGNED), 0));
    TRY(require_listed(&plan.outputs[0], ONLY(x->dtype)));
    REQUIRE(k >= 1 && k <= length_of(x, plan.axis), PARAM_INVALID, "k %lld is out of range", (long long)k);
    Tensor result = resized(x, plan.axis, 1, keep_dim);
    for (int i = 0; i < 2; i++) TRY(require_shape(&plan.outputs[i], result.shape, result.rank, PARAM_INVALID));
    return make_executor(&plan, size, executor);
}

// ---- ArgMax and ArgMin

// A NaN wins, and so does the first of equals.
static int extreme_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *x = &plan->inputs[0];
    Encoding type = encoding_of(x->dtype);
    int64_t length = length_of(x, plan->axis), step = product(x, plan->axis + 1);
    for (int64_t row = 0; row < plan->outputs[0].count; row++) {
        int64_t from = row_start(row, length, step), at = 0;
        uint64_t best = 0;
        for (int64_t i = 0; i < length; i++) {
            uint64_t key = key_of(get(in[0], from + i * step, x->item_size), type);
            if (plan->api == aclnnArgMin_name && !(type.infinity && key == UINT64_MAX)) key = ~key;
            if (key > best) best = key, at = i;
        }
        put(out[0], row, plan->outputs[0].item_size, at);
    }
    return 0;
}

static int plan_extreme(const char *api, uint32_t dtypes, const void *self, int64_t dim, bool keep_dim, void *out,
                        uint64_t *size, void **executor) {
    Plan plan = {.api = api, .kernel = extreme_kernel};
    const Tensor *x = &plan.inputs[0], *y = &plan.outputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, out));
    TRY(require_operand(x, dtypes, 0));
    TRY(require_listed(y, INDICES));
    TRY(find_axis(x, dim, &plan.axis));
    REQUIRE(api == aclnnArgMax_name || length_of(x, plan.axis), PARAM_INVALID, "the axis is empty");
    Tensor result = resized(x, plan.axis, 1, keep_dim);
    if (x->count && y->count) TRY(require_copyable(y, result.shape, result.rank));
    return make_executor(&plan, size, executor);
}

int aclnnArgMaxGetWorkspaceSize(const void *self, int64_t dim, bool keep_dim, void *out, uint64_t *size,
                                void **executor) {
    uint32_t dtypes = USUAL | ONLY(F64) | on_950(ONLY(U16));
    return plan_extreme(aclnnArgMax_name, dtypes, self, dim, keep_dim, out, size, executor);
}

int aclnnArgMinGetWorkspaceSize(const void *self, int64_t dim, bool keep_dim, void *out, uint64_t *size,
                                void **executor) {
    return plan_extreme(aclnnArgMin_name, USUAL | ONLY(F64), self, dim, keep_dim, out, size, executor);
}
