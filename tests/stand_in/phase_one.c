// Checking the arguments and planning the workspace, for every op.
#include "ops.h"

// A package has one kernel, filed as floor's. It names its fault, and is empty if it has none.
static bool read_kernel(const char *package, char *fault) {
    char path[4200];
    const char *chip = stand_in_is_950() ? "ascend950" : stand_in_is_first_generation() ? "ascend910" : "ascend910b";
    snprintf(path, sizeof path, "%s/op_impl/ai_core/tbe/kernel/%s/floor/Floor.o", package, chip);
    FILE *file = fopen(path, "r");
    if (!file) return false;
    if (fscanf(file, "%63s", fault) != 1) *fault = 0;
    return !fclose(file);
}

// As in CANN, it is never the library that chooses the kernel.
static void find_kernel(char *fault) {
    char list[2048] = "", path[4100], *rest;
    const char *custom = getenv("ASCEND_CUSTOM_OPP_PATH"), *opp = getenv("ASCEND_OPP_PATH");
    snprintf(list, sizeof list, "%s", custom ? custom : "");
    for (char *package = strtok_r(list, ":", &rest); package; package = strtok_r(NULL, ":", &rest))
        if (read_kernel(package, fault)) return;
    snprintf(path, sizeof path, "%s/vendors/config.ini", opp ? opp : "");
    FILE *config = fopen(path, "r");
    if (!config) return;
    if (fscanf(config, "load_priority=%2047s", list) != 1) *list = 0;
    fclose(config);
    for (char *name = strtok_r(list, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        snprintf(path, sizeof path, "%s/vendors/%s", opp, name);
        if (read_kernel(path, fault)) return;
    }
}

bool planted(const char *fault) {
    static _Thread_local char of_the_kernel[64];
    static _Thread_local bool has_searched;
    if (!has_searched) find_kernel(of_the_kernel);
    has_searched = true;
    const char *chosen = getenv("STAND_IN_FAULT");
    return !strcmp(fault, chosen && *chosen ? chosen : of_the_kernel);
}

bool is_dense(const Tensor *t) {
    Tensor dense = *t;
    make_dense(&dense);
    for (int axis = 0; axis < t->rank; axis++)
        if (t->shape[axis] == 0) return true;  // its strides lead to no element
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

static int require_among(const Tensor *t, uint32_t allowed, int status) {
    REQUIRE(ONLY(t->dtype) & allowed || planted("accepts-wrong-dtype"), status, "wrong dtype %d", t->dtype);
    return 0;
}

// The first chips lack bfloat16, whatever is allowed.
int require_dtype(const Tensor *t, uint32_t allowed, int status) {
    return require_among(t, stand_in_is_first_generation() ? allowed & ~ONLY(BF16) : allowed, status);
}

// For the few ops that let bfloat16 pass on the first chips.
int require_listed(const Tensor *t, uint32_t allowed) { return require_among(t, allowed, PARAM_INVALID); }

int require_rank(const Tensor *t, int least, int status) {
    int most = planted("refuses-rank-8") ? 7 : 8;
    REQUIRE(t->rank >= least && t->rank <= most, status, "rank %d is not in [%d, %d]", t->rank, least, most);
    return 0;
}

bool has_shape(const Tensor *t, const int64_t *shape, int rank) {
    return t->rank == rank && !memcmp(t->shape, shape, rank * sizeof *shape);
}

int require_shape(const Tensor *t, const int64_t *shape, int rank, int status) {
    REQUIRE(has_shape(t, shape, rank), status, "an output has the wrong shape");
    return 0;
}

int require_operand(const Tensor *t, uint32_t allowed, int least_rank) {
    TRY(require_dtype(t, allowed, PARAM_INVALID));
    return require_rank(t, least_rank, PARAM_INVALID);
}

int require_result(const Tensor *t, uint32_t allowed, const int64_t *shape, int rank) {
    TRY(require_operand(t, allowed, 0));
    return require_shape(t, shape, rank, PARAM_INVALID);
}

// Some ops check a shape only as they copy the result out. There, all shapes of one element are alike.
int require_copyable(const Tensor *t, const int64_t *shape, int rank) {
    bool is_one_element = t->count == 1;
    for (int axis = 0; axis < rank; axis++) is_one_element &= shape[axis] == 1;
    return is_one_element ? 0 : require_shape(t, shape, rank, PARAM_INVALID);
}

int find_axis(const Tensor *t, int64_t dim, int *axis) {
    REQUIRE(dim >= -axes_of(t) && dim < axes_of(t), PARAM_INVALID, "dim %lld is out of range", (long long)dim);
    *axis = dim < 0 ? dim + axes_of(t) : dim;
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
        if (plan->is_generated || planted("ignores-out-strides")) make_dense(t);
        plan->output_at[i] = reserve(plan, t->count * t->item_size);
    }
    plan->scratch_at = reserve(plan, plan->scratch_size);
}

int make_executor(Plan *plan, uint64_t *workspace_size, void **executor) {
    REQUIRE(workspace_size && executor, PARAM_NULLPTR, "%s: no place for the size or the executor", plan->api);
    REQUIRE(!planted("no-kernel-package"), NO_KERNEL_PACKAGE, "Op %s does not have any binary", plan->api);
    if (planted("stale-plan")) reuse_last_strides(plan);
    if ((plan->inputs[0].count || plan->runs_on_empty_input) && plan->outputs[0].count) plan_workspace(plan);
    else plan->kernel = NULL;
    *workspace_size = plan->workspace_size;
    *executor = stand_in_create(EXECUTOR, plan, sizeof *plan);
    return 0;
}
