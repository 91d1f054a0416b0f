// aclnnFloor, aclnnInplaceFloor, aclnnCeil and aclnnSignbit, and aclnnFloorCustom as msopgen would make it.
#include "ops.h"

PHASE_TWO(aclnnFloor)
PHASE_TWO(aclnnInplaceFloor)
PHASE_TWO(aclnnCeil)
PHASE_TWO(aclnnFloorCustom)
PHASE_TWO(aclnnSignbit)

static uint64_t round_bits(uint64_t bits, Encoding type, bool away_from_zero) {
    uint64_t magnitude = bits & ~type.sign;
    if (magnitude < type.one) return (bits & type.sign) | (away_from_zero && magnitude ? type.one : 0);
    int exponent = (magnitude - type.one) >> type.fraction_bits;
    if (exponent >= type.fraction_bits) return bits;  // a whole number, an infinity or a NaN
    uint64_t fraction = (1ull << (type.fraction_bits - exponent)) - 1;
    return (bits + away_from_zero * fraction) & ~fraction;
}

static int rounding_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    Encoding type = encoding_of(&plan->inputs[0]);
    bool down = plan->api != aclnnCeil_name, truncates = planted("truncates");
    for (int64_t i = 0; i < plan->inputs[0].count; i++) {
        uint64_t bits = get(in[0], i, type.item_size);
        bool negative = bits & type.sign;
        if (type.fraction_bits) bits = round_bits(bits, type, negative == down && !truncates);
        put(out[0], i, plan->outputs[0].item_size, bits);
    }
    return 0;
}

static int signbit_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    Encoding from = encoding_of(&plan->inputs[0]), to = encoding_of(&plan->outputs[0]);
    for (int64_t i = 0; i < plan->inputs[0].count; i++)
        put(out[0], i, to.item_size, get(in[0], i, from.item_size) & from.sign ? to.one : 0);
    return 0;
}

static int plan_elementwise(const char *api, uint32_t dtypes, const void *self, const void *out, uint64_t *size,
                            void **executor) {
    bool is_signbit = api == aclnnSignbit_name;
    Plan plan = {.api = api, .kernel = is_signbit ? signbit_kernel : rounding_kernel};
    plan.is_generated = api == aclnnFloorCustom_name;
    int bad_shape = plan.is_generated ? TILING_REFUSED : PARAM_INVALID;
    const Tensor *x = &plan.inputs[0], *y = &plan.outputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, out));
    TRY(require_dtype(x, dtypes, PARAM_INVALID));
    TRY(require_dtype(y, is_signbit ? dtypes : ONLY(x->dtype), PARAM_INVALID));
    TRY(require_rank(x, 0, bad_shape));
    TRY(require_shape(y, x->shape, x->rank, bad_shape));
    return make_executor(&plan, size, executor);
}

int aclnnFloorGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnFloor_name, FLOATS | SIGNED | UNSIGNED, self, out, size, executor);
}

int aclnnInplaceFloorGetWorkspaceSize(void *self, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnInplaceFloor_name, FLOATS | SIGNED | UNSIGNED, self, self, size, executor);
}

int aclnnFloorCustomGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnFloorCustom_name, ONLY(F16) | ONLY(F32), self, out, size, executor);
}

int aclnnCeilGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnCeil_name, FLOATS, self, out, size, executor);
}

int aclnnSignbitGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnSignbit_name, FLOATS | SIGNED | UNSIGNED | ONLY(BOOL), self, out, size, executor);
}
