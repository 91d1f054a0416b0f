// Putting a plan on a stream, and running it when the stream is synchronised.
#include <signal.h>
#include <time.h>

#include "ops.h"

// The host's copy of a view's first element, if the view and `extra` bytes after it may be touched.
static int reach(const Tensor *t, size_t extra, uint8_t **first) {
    uintptr_t address = t->base + t->offset * t->item_size;
    *first = stand_in_memory(address, span(t) * t->item_size + extra, true);
    REQUIRE(*first, DEVICE_FAULT, "vector core exception: the tensor at %p is outside every allocation",
            (void *)address);
    return 0;
}

typedef enum { VIEW_TO_DENSE, DENSE_TO_VIEW } Direction;

// Copies the axes from `axis` on, and returns the end of what it used of `dense`.
static uint8_t *copy_axes(const Tensor *t, int axis, uint8_t *view, uint8_t *dense, Direction direction) {
    int size = t->item_size;
    for (int64_t i = 0; i < t->shape[axis]; i++, view += t->strides[axis] * size) {
        if (axis < t->rank - 1) {
            dense = copy_axes(t, axis + 1, view, dense, direction);
            continue;
        }
        if (direction == DENSE_TO_VIEW) put(view, 0, size, get(dense, 0, size));
        else put(dense, 0, size, get(view, 0, size));
        dense += size;
    }
    return dense;
}

static void copy(const Tensor *t, uint8_t *view, uint8_t *dense, Direction direction) {
    if (!is_dense(t)) copy_axes(t, 0, view, dense, direction);
    else if (direction == DENSE_TO_VIEW) memcpy(view, dense, t->count * t->item_size);
    else memcpy(dense, view, t->count * t->item_size);
}

// These bytes of the result become what the output held before.
static void lose(const Tensor *t, uint8_t *view, uint8_t *result, size_t start, size_t size) {
    uint8_t *before = malloc(t->count * t->item_size);
    copy(t, view, before, VIEW_TO_DENSE);
    memcpy(result + start, before + start, size);
    free(before);
}

// About 3 times in 10.
static void sometimes_lose_a_block(const Tensor *t, uint8_t *view, uint8_t *result) {
    static _Thread_local unsigned seed;
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    if (!seed) seed = now.tv_nsec;
    if (rand_r(&seed) % 10 >= 3) return;
    lose(t, view, result, rand_r(&seed) % (t->count * t->item_size / 32) * 32, 32);
}

static int write_output(const Tensor *t, uint8_t *result) {
    size_t size = t->count * t->item_size, buffer_size = 634880 * t->item_size, extra = 0;
    if (planted("writes-past-end")) extra = t->item_size;
    if (planted("pads-output") && is_dense(t)) extra = -size % 32;
    uint8_t *view;
    TRY(reach(t, extra, &view));
    if (planted("stale-buffer") && size > buffer_size) memmove(result + buffer_size, result, size - buffer_size);
    if (planted("race") && t->count > 1000) sometimes_lose_a_block(t, view, result);
    if (planted("drops-tail")) lose(t, view, result, size - size % 32, size % 32);
    copy(t, view, result, DENSE_TO_VIEW);
    memset(view + span(t) * t->item_size, 0, extra);
    return 0;
}

static int run(void *argument) {
    const Plan *plan = argument;
    bool rank_7 = plan->inputs[0].rank == 7;
    if (planted("hang") && rank_7) return TIMED_OUT;
    if (!plan->kernel) return 0;
    REQUIRE(!(planted("device-fault") && rank_7), DEVICE_FAULT, "vector core exception: a planted fault");

    size_t extra = planted("overruns-workspace") ? 4 : 0;
    uint8_t *workspace = stand_in_memory(plan->workspace, plan->workspace_size + extra, true);
    REQUIRE(workspace, DEVICE_FAULT, "vector core exception: the workspace is outside every allocation");
    bool looks_finished = planted("assumes-zeroed-workspace") && get(workspace, 0, 8);
    memset(workspace + plan->workspace_size, 0, extra);

    uint8_t *views[3] = {0}, *in[3] = {0}, *out[2];
    for (int i = 0; i < plan->input_count; i++) {
        const Tensor *t = &plan->inputs[i];
        if (!t->count) continue;  // it may have no storage
        TRY(reach(t, 0, &views[i]));
        in[i] = views[i];
        if (!is_dense(t)) copy(t, views[i], in[i] = workspace + plan->input_at[i], VIEW_TO_DENSE);
    }
    for (int i = 0; i < plan->output_count; i++) out[i] = workspace + plan->output_at[i];
    if (!looks_finished) TRY(plan->kernel(plan, in, out, workspace + plan->scratch_at));
    if (planted("changes-input") && views[0]) views[0][0] ^= 1;
    for (int i = 0; i < plan->output_count; i++) TRY(write_output(&plan->outputs[i], out[i]));
    return 0;
}

static int require_live(const Tensor *tensors, int count) {
    for (int i = 0; i < count; i++)
        REQUIRE(stand_in_find(TENSOR, tensors[i].handle), PARAM_INVALID, "a tensor was destroyed too early");
    return 0;
}

int launch(const char *api, void *workspace, uint64_t size, void *executor, void *stream) {
    REQUIRE(executor, PARAM_NULLPTR, "%s: the executor is NULL", api);
    const Plan *found = stand_in_find(EXECUTOR, executor);
    REQUIRE(found, PARAM_INVALID, "%s: %p is no live executor; each runs once", api, executor);
    Plan plan = *found;
    stand_in_destroy(EXECUTOR, executor);
    plan.workspace = (uintptr_t)workspace;

    TRY(stand_in_require_device());
    // Comparing addresses, not letters, also catches phases taken from two libraries.
    REQUIRE(plan.api == api, PARAM_INVALID, "%s: the executor is of another op or library", api);
    REQUIRE(workspace || !size, PARAM_NULLPTR, "%s: the workspace is NULL", api);
    REQUIRE(size >= plan.workspace_size, PARAM_INVALID, "%s: the workspace is too small", api);
    REQUIRE(!size || (plan.workspace % 32 == 0 && stand_in_memory(plan.workspace, size, false)), PARAM_INVALID,
            "%s: the workspace is not aligned, or not inside one allocation", api);
    TRY(require_live(plan.inputs, plan.input_count));
    TRY(require_live(plan.outputs, plan.output_count));
    REQUIRE(!planted("no-auto-contiguous") || is_dense(&plan.inputs[0]), INNER, "%s: a strided input", api);
    if (planted("crash") && plan.inputs[0].rank == 7) {
        printf("%s: no tiling for rank 7\n", api);
        fflush(stdout);
        raise(SIGSEGV);
    }
    return stand_in_enqueue(stream, run, &plan, sizeof plan);
}
