// An element in another dtype, by integer arithmetic alone. A float is rounded once, with halves to even.
#include "ops.h"

// Its magnitude is significand * 2^exponent.
typedef struct {
    bool negative, is_nan, is_infinite;
    uint64_t significand;
    int exponent;
} Number;

static int bias_of(Encoding type) { return type.one >> type.fraction_bits; }

static Number decode(uint64_t bits, Encoding type) {
    bool negative = bits & type.sign;
    uint64_t magnitude = bits & ~type.sign, hidden_bit = 1ull << type.fraction_bits;
    if (!type.infinity) return (Number){.negative = negative, .significand = negative ? type.sign - magnitude : bits};
    int biased = magnitude >> type.fraction_bits;
    return (Number){negative, magnitude > type.infinity, magnitude == type.infinity,
                    magnitude % hidden_bit + (biased ? hidden_bit : 0),
                    (biased ? biased : 1) - bias_of(type) - type.fraction_bits};
}

// The low 64 bits of the whole part. An infinity or a NaN gives 0.
static uint64_t to_integer(Number x) {
    if (x.is_nan || x.is_infinite || abs(x.exponent) >= 64) return 0;
    uint64_t whole = x.exponent < 0 ? x.significand >> -x.exponent : x.significand << x.exponent;
    return x.negative ? -whole : whole;
}

static uint64_t float_magnitude(Number x, Encoding type) {
    if (x.is_nan) return type.infinity | 1ull << (type.fraction_bits - 1);
    if (x.is_infinite) return type.infinity;
    if (!x.significand) return 0;
    int biased = 63 - __builtin_clzll(x.significand) + x.exponent + bias_of(type);
    if (biased < 1) biased = 1;  // a subnormal
    int dropped = biased - bias_of(type) - type.fraction_bits - x.exponent;
    if (dropped >= 64) return 0;
    uint64_t kept = dropped > 0 ? x.significand >> dropped : x.significand << -dropped;
    if (dropped > 0) kept += x.significand - (kept << dropped) + kept % 2 > 1ull << (dropped - 1);
    // The hidden bit, and any carry, adds to the exponent.
    uint64_t magnitude = ((uint64_t)(biased - 1) << type.fraction_bits) + kept;
    return magnitude < type.infinity ? magnitude : type.infinity;
}

uint64_t convert(uint64_t bits, int from, int to) {
    if (from == to) return bits;
    Number x = decode(bits, encoding_of(from));
    Encoding type = encoding_of(to);
    if (to == BOOL) return x.significand != 0;
    if (!type.infinity) return to_integer(x) & UINT64_MAX >> (64 - 8 * type.item_size);
    return (x.negative ? type.sign : 0) | float_magnitude(x, type);
}
