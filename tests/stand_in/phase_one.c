// Checking the arguments and planning the workspace, for every op.
#include "ops.h"

#ifndef DEFAULT_FAULT
#define DEFAULT_FAULT ""
#endif

bool planted(const char *fault) {
    const char *chosen = getenv("STAND_IN_FAULT");
    return !strcmp(fault, chosen && *chosen ? chosen : DEFAULT_FAULT);
}

bool is_dense(const Tensor *t) {
    Tensor dense = *t;
    make_dense(&dense);
    for (int axis = 0; axis < t->rank; axis++)
        if (t->shape[axis] > 1 && t->strides[axis] != dense.strides[axis]) return false;
    return true;
}

static int copy_tensor(Tensor *copy, const void *handle) {
    TRY(stand_in_require_device());
    REQUIRE(handle, planted("wrong-status-for-null") ? PARAM_INVALID : PARAM_NULLPTR, "a tensor is NULL");
    const Tensor *t = stand_in_find(TENSOR, handle);
    REQUIRE(t, INNER_FAILURE, "%p is no live tensor", handle);
    *copy = *t;
    copy->handle = handle;
    return 0;
}

int add_input(Plan *plan, const void *handle) { return copy_tensor(&plan->inputs[plan->input_count++], handle); }

int add_output(Plan *plan, const void *handle) { return copy_tensor(&plan->outputs[plan->output_count++], handle); }

int require_dtype(const Tensor *t, uint32_t allowed, int status) {
    if (stand_in_is_first_generation()) allowed &= ~ONLY(BF16);
    REQUIRE(ONLY(t->dtype) & allowed || planted("accepts-wrong-dtype"), status, "wrong dtype %d", t->dtype);
    return 0;
}

int require_rank(const Tensor *t, int least, int status) {
    int most = planted("refuses-rank-8") ? 7 : 8;
    REQUIRE(t->rank >= least && t->rank <= most, status, "rank %d is not in [%d, %d]", t->rank, least, most);
    return 0;
}

static bool has_shape(const Tensor *t, const int64_t *shape, int rank) {
    return t->rank == rank && !memcmp(t->shape, shape, rank * sizeof *shape);
}

int require_shape(const Tensor *t, const int64_t *shape, int rank, int status) {
    REQUIRE(has_shape(t, shape, rank), status, "an output has the wrong shape");
    return 0;
}

// A cache whose key lacks the strides.
static void reuse_last_strides(Plan *plan) {
    static _Thread_local Plan last;
    for (int i = 0; i < plan->input_count; i++) {
        Tensor *t = &plan->inputs[i], *old = &last.inputs[i];
        if (plan->kernel == last.kernel && t->dtype == old->dtype && has_shape(t, old->shape, old->rank))
            memcpy(t->strides, old->strides, sizeof t->strides);
    }
    last = *plan;
}

static uint64_t reserve(Plan *plan, uint64_t size) {
    uint64_t start = (plan->workspace_size + 31) / 32 * 32;
    plan->workspace_size = start + size;
    return start;
}

static void plan_workspace(Plan *plan) {
    for (int i = 0; i < plan->input_count; i++) {
        Tensor *t = &plan->inputs[i];
        if (planted("ignores-strides")) make_dense(t);
        if (planted("ignores-offset")) t->offset = 0;
        if (!is_dense(t)) plan->input_at[i] = reserve(plan, t->count * t->item_size);
    }
    for (int i = 0; i < plan->output_count; i++) {
        Tensor *t = &plan->outputs[i];
        if (planted("ignores-out-strides")) make_dense(t);
        plan->output_at[i] = reserve(plan, t->count * t->item_size);
    }
    plan->scratch_at = reserve(plan, plan->scratch_size);
}

int make_executor(Plan *plan, uint64_t *workspace_size, void **executor) {
    REQUIRE(workspace_size && executor, PARAM_NULLPTR, "%s: no place for the size or the executor", plan->api);
    if (planted("stale-plan")) reuse_last_strides(plan);
    if (plan->inputs[0].count && plan->outputs[0].count) plan_workspace(plan);
    else plan->kernel = NULL;
    *workspace_size = plan->workspace_size;
    *executor = stand_in_create(EXECUTOR, plan, sizeof *plan);
    return 0;
}
