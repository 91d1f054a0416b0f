// The ops on each element of one tensor, and aclnnFloorCustom as msopgen would make it.
#include "ops.h"

PHASE_TWO(aclnnFloor)
PHASE_TWO(aclnnInplaceFloor)
PHASE_TWO(aclnnCeil)
PHASE_TWO(aclnnTrunc)
PHASE_TWO(aclnnRound)
PHASE_TWO(aclnnFloorCustom)
PHASE_TWO(aclnnSignbit)
PHASE_TWO(aclnnCast)

typedef enum { DOWN, UP, TOWARD_ZERO, TO_NEAREST } Rounding;

static uint64_t round_bits(uint64_t bits, Encoding type, Rounding rounding) {
    uint64_t magnitude = bits & ~type.sign;
    bool away_from_zero = rounding == (bits & type.sign ? DOWN : UP);
    if (magnitude < type.one) {
        if (rounding == TO_NEAREST) away_from_zero = magnitude > type.one - (1ull << type.fraction_bits);
        return (bits & type.sign) | (away_from_zero && magnitude ? type.one : 0);
    }
    int exponent = (magnitude - type.one) >> type.fraction_bits;
    if (exponent >= type.fraction_bits) return bits;  // a whole number, an infinity or a NaN
    uint64_t unit = 1ull << (type.fraction_bits - exponent), fraction = unit - 1;
    // Between 1 and 2 the bit at `unit` is the exponent's last, which is set, as an odd number's is.
    if (rounding == TO_NEAREST) away_from_zero = (bits & fraction) + !!(bits & unit) > unit / 2;
    return (bits + away_from_zero * fraction) & ~fraction;
}

static int rounding_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    Encoding type = encoding_of(plan->inputs[0].dtype);
    Rounding rounding = plan->api == aclnnCeil_name ? UP : plan->api == aclnnRound_name ? TO_NEAREST : DOWN;
    if (plan->api == aclnnTrunc_name || planted("truncates")) rounding = TOWARD_ZERO;
    for (int64_t i = 0; i < plan->inputs[0].count; i++) {
        uint64_t bits = get(in[0], i, type.item_size);
        put(out[0], i, plan->outputs[0].item_size, type.fraction_bits ? round_bits(bits, type, rounding) : bits);
    }
    return 0;
}

static int signbit_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    Encoding from = encoding_of(plan->inputs[0].dtype), to = encoding_of(plan->outputs[0].dtype);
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

int aclnnTruncGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    uint32_t dtypes = USUAL_FLOATS | on_950(ONLY(I8) | ONLY(U8) | ONLY(I32));
    return plan_elementwise(aclnnTrunc_name, dtypes, self, out, size, executor);
}

int aclnnRoundGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnRound_name, FLOATS | ONLY(I32) | ONLY(I64), self, out, size, executor);
}

int aclnnSignbitGetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    return plan_elementwise(aclnnSignbit_name, EVERY_DTYPE, self, out, size, executor);
}

static int cast_kernel(const Plan *plan, uint8_t *const in[], uint8_t *const out[], void *scratch) {
    (void)scratch;
    const Tensor *from = &plan->inputs[0], *to = &plan->outputs[0];
    for (int64_t i = 0; i < from->count; i++)
        put(out[0], i, to->item_size, convert(get(in[0], i, from->item_size), from->dtype, to->dtype));
    return 0;
}

int aclnnCastGetWorkspaceSize(const void *self, int dtype, void *out, uint64_t *size, void **executor) {
    Plan plan = {.api = aclnnCast_name, .kernel = cast_kernel};
    const Tensor *x = &plan.inputs[0], *y = &plan.outputs[0];
    TRY(add_input(&plan, self));
    TRY(add_output(&plan, out));
    TRY(require_operand(x, EVERY_DTYPE, 0));
    REQUIRE(item_size(dtype), PARAM_INVALID, "no cast to dtype %d", dtype);
    TRY(require_dtype(&(Tensor){.dtype = dtype}, EVERY_DTYPE, PARAM_INVALID));
    TRY(require_shape(y, x->shape, x->rank, PARAM_INVALID));
    TRY(require_dtype(y, ONLY(dtype), INNER_FAILURE));  // the vendor has no check of its own for this
    return make_executor(&plan, size, executor);
}
