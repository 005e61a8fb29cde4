/* Functions that would otherwise need a maths library, and the reference's table look-ups. */
#define FUNCTION static __attribute__((unused))

typedef union {
    float real;
    int32_t bits;
} float_bits;

INLINE int32_t squared(int32_t x) { return x * x; }

INLINE int32_t rounded_mean(int32_t sum, int32_t count) { return (sum + (sum > 0 ? count / 2 : -count / 2)) / count; }

#ifdef __ARM_FEATURE_DSP
/* Adds four adjacent values to four 16-bit sums, which hold up to 256 each. */
INLINE void add_bytes(uint32_t *even, uint32_t *odd, const int8_t *values)
{
    const uint32_t word = *(const loose_word *)values;
    __asm__("sxtab16 %0, %0, %2\n\tsxtab16 %1, %1, %2, ror #8" : "+&r"(*even), "+r"(*odd) : "r"(word));
}

/* Two such sums of 2^bits values become their means, rounded away from zero, each in the low byte of its half.
 * They must have started at 2^(bits - 1) - 1. */
INLINE uint32_t two_means(uint32_t sums, int32_t bits) { return (sums + (0x10001 & ~(sums >> 15))) >> bits & 0x00ff00ff; }
#endif

INLINE int32_t round_float(float x)
{
    const float bounded = clamp_float(x, -1e9f, 1e9f);
    const int32_t whole = (int32_t)bounded;
    return whole + (int32_t)(2 * (bounded - (float)whole));
}

static __attribute__((noinline, unused)) int32_t rounded_quotient(float x, float scale) { return round_float(x / scale); }

/* Rounds x / scale, for a result that is then clamped to 8 bits. `raised` is 65536 times that quotient, by a
 * multiplication, plus CODE_OFFSET. It divides only where that is too near a tie. */
#define CODE_OFFSET(zero_point) ((zero_point) * 65536 + 0x8010)
INLINE int32_t byte_code(int32_t raised, const float *x, float scale, int32_t zero_point)
{
    return __builtin_expect((raised & 0xffe0) != 0, 1) ? raised >> 16 : rounded_quotient(*x, scale) + zero_point;
}

INLINE int32_t raise_one(float x, float inverse_q16, int32_t offset)
{
    return (int32_t)clamp_float(x * inverse_q16, -67108864.0f, 67108864.0f) + offset;
}

/* Four at a time, so that no instruction waits for the one before. */
INLINE void raise_four(int32_t raised[4], const float *x, float inverse_q16, int32_t offset)
{
#if defined(__arm__) && defined(__ARM_FP) && defined(__ARM_FEATURE_DSP)
    __asm__("vldmia %4, {s12-s15}\n\t"
            "vmul.f32 s12, s12, %5\n\tvmul.f32 s13, s13, %5\n\tvmul.f32 s14, s14, %5\n\tvmul.f32 s15, s15, %5\n\t"
            "vcvt.s32.f32 s12, s12\n\tvcvt.s32.f32 s13, s13\n\tvcvt.s32.f32 s14, s14\n\tvcvt.s32.f32 s15, s15\n\t"
            "vmov %0, %1, s12, s13\n\tvmov %2, %3, s14, s15\n\t"
            "qadd %0, %0, %6\n\tqadd %1, %1, %6\n\tqadd %2, %2, %6\n\tqadd %3, %3, %6"
            : "=&r"(raised[0]), "=&r"(raised[1]), "=&r"(raised[2]), "=&r"(raised[3])
            : "r"(x), "t"(inverse_q16), "r"(offset)
            : "s12", "s13", "s14", "s15", "memory");
#else
    for (int32_t i = 0; i < 4; i++)
        raised[i] = raise_one(x[i], inverse_q16, offset);
#endif
}

/* Correctly rounded, for cores without the instruction. */
FUNCTION float sqrt_by_digits(float x)
{
    if (!(x > 0 && x < __builtin_inff()))
        return x < 0 ? __builtin_nanf("") : x;
    const int32_t raised = x < 1e-30f ? 24 : 0;
    float_bits number = {raised ? x * 16777216.0f : x};
    const int32_t exponent = (number.bits >> 23) - 127 - raised;
    int32_t rest = ((number.bits & 0x7fffff) | 0x800000) << (1 + (exponent & 1)), root = 0;
    for (int32_t bit = 1 << 24; bit; bit >>= 1, rest *= 2) {
        if (2 * root + bit <= rest) {
            rest -= 2 * root + bit;
            root += bit;
        }
    }
    number.bits = ((root + 1) >> 1) + ((exponent >> 1) + 126) * (1 << 23);
    return number.real;
}

INLINE float sqrt_float(float x)
{
#if defined(__arm__) && defined(__ARM_FP)
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
#elif defined(__aarch64__)
    __asm__("fsqrt %s0, %s0" : "+w"(x));
    return x;
#elif defined(__SSE__)
    __asm__("sqrtss %0, %0" : "+x"(x));
    return x;
#else
    return sqrt_by_digits(x);
#endif
}

INLINE float floor_float(float x)
{
    if (!(__builtin_fabsf(x) < 8388608.0f))
        return x;
    const float whole = (float)(int32_t)x;
    return whole > x ? whole - 1 : whole;
}

FUNCTION float round_to_even_float(float x)
{
    const float below = floor_float(x), rest = x - below;
    return rest > 0.5f || (rest == 0.5f && ((int32_t)below & 1)) ? below + 1 : below;
}

/* Long division, in which every subtraction is exact. The result has the divisor's sign. */
FUNCTION float floor_mod_float(float x, float divisor)
{
    const float unit = __builtin_fabsf(divisor);
    float rest = __builtin_fabsf(x), multiple = unit;
    if (!(rest < __builtin_inff() && unit > 0))
        return __builtin_nanf("");
    while (2 * multiple <= rest)
        multiple *= 2;
    for (; rest >= unit; multiple /= 2)
        rest -= rest >= multiple ? multiple : 0;
    rest = x < 0 ? -rest : rest;
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

/* The sine, `quarters` of a turn later. Whole turns go exactly, by the bits of 1 / (2 pi) that matter for x. */
FUNCTION float sine_float(float x, uint32_t quarters)
{
    static const uint32_t turns[] = {0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410};
    if (!(__builtin_fabsf(x) < __builtin_inff()))
        return __builtin_nanf("");
    if (__builtin_fabsf(x) > 0.75f) {
        const float_bits number = {x};
        const uint32_t mantissa = ((uint32_t)number.bits & 0x7fffff) | 0x800000, place = (number.bits >> 23 & 255) - 118;
        const uint32_t *word = turns + place / 32, bits = place % 32;
        const uint32_t high = word[0] << bits | word[1] >> 1 >> (31 - bits), low = word[1] << bits | word[2] >> 1 >> (31 - bits);
        const uint32_t size = mantissa * high + (uint32_t)((uint64_t)mantissa * low >> 32), phase = x < 0 ? 0 - size : size;
        quarters += (phase + (1u << 29)) >> 30;
        x = (float)(int32_t)(phase << 2) * (1.57079633f / 4294967296.0f);
    }
    const float s = x * x;
    const float value = quarters & 1 ? 1 - s * (0.5f - s * (1.0f / 24 - s * (1.0f / 720 - s * (1.0f / 40320))))
                                     : x - x * s * (1.0f / 6 - s * (1.0f / 120 - s * (1.0f / 5040 - s * (1.0f / 362880))));
    return quarters & 2 ? -value : value;
}

/* Division by zero gives zero, and never traps. */
INLINE int32_t quotient(int32_t a, int32_t b) { return b == 0 ? 0 : b == -1 ? (int32_t)(0 - (uint32_t)a) : a / b; }

INLINE int32_t floor_quotient(int32_t a, int32_t b)
{
    return quotient(a, b) - (b != 0 && b != -1 && a % b != 0 && (a < 0) != (b < 0));
}

/* 2^n times a Taylor series within half an octave; good to two units in the last place. */
FUNCTION float exp_float(float x)
{
    if (!(x > -87.0f))
        return x < 0 ? 0 : x;
    if (x > 88.7f)
        return __builtin_inff();
    const int32_t n = (int32_t)(x * 1.442695f + 128.5f) - 128;
    const float r = x - (float)n * 0.693359375f + (float)n * 2.12194440e-4f;
    float_bits result = {1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720))))))};
    result.bits += n * (1 << 23);
    return result.real;
}

/* The exponent, plus twice the area hyperbolic tangent of (m - 1) / (m + 1). */
FUNCTION float log_float(float x)
{
    if (!(x > 0 && x < __builtin_inff()))
        return x == 0 ? -__builtin_inff() : x > 0 ? x : __builtin_nanf("");
    const int32_t raised = x < 1e-30f ? 24 : 0;
    float_bits mantissa = {raised ? x * 16777216.0f : x};
    const int32_t n = (mantissa.bits - 0x3f3504f3) >> 23;
    mantissa.bits -= n * (1 << 23);
    const float t = (mantissa.real - 1) / (mantissa.real + 1), s = t * t;
    return (float)(n - raised) * 0.69314718f + t * (2 + s * (2.0f / 3 + s * (2.0f / 5 + s * (2.0f / 7))));
}

INLINE float logistic_float(float x) { return 1 / (1 + exp_float(-x)); }

INLINE float tanh_float(float x)
{
    return x * x < 0.003f ? x - x * x * x * (1.0f / 3) : 1 - 2 / (1 + exp_float(2 * x));
}

INLINE int32_t sigmoid_between(int32_t magnitude, int32_t bits, const uint16_t *table)
{
    const int32_t step = magnitude >> bits;
    return (table[step] << bits) + (magnitude & ((1 << bits) - 1)) * (table[step + 1] - table[step]);
}

/* Both take three times a Q3.12 number, and give Q15. */
INLINE int32_t logistic_int16(int32_t x, const uint16_t *table)
{
    const int32_t magnitude = larger(x, -x);
    const int32_t upper = magnitude >> 9 >= 255 ? 0x7fff << 10 : sigmoid_between(magnitude, 9, table);
    return (x >= 0 ? upper + 512 : (1 << 25) - upper + 511) >> 10;
}

INLINE int32_t tanh_int16(int32_t x, const uint16_t *table)
{
    const int32_t magnitude = larger(x, -x);
    const int32_t upper = (magnitude >> 8 >= 255 ? 0xffff << 8 : sigmoid_between(magnitude, 8, table)) - (1 << 23);
    return (x >= 0 ? upper + 128 : 127 - upper) >> 8;
}

INLINE int32_t interpolate_int16(int32_t x, const int16_t *table)
{
    const int32_t bounded = clamp(x, -32768, 32767);
    const int16_t *left = table + 256 + (bounded >> 7);
    return left[0] + (((left[1] - left[0]) * (bounded & 127) + 64) >> 7);
}

/* 1 / sqrt(x) as a multiplier and a shift, by the reference's five Newton steps in Q3.28. */
INLINE int32_t inverse_root(int32_t x, int32_t *shift)
{
    *shift = 0;
    if (x <= 1)
        return INT32_MAX;
    const int32_t pairs = (__builtin_clz((uint32_t)x) - 1) / 2 - 1;
    const int32_t half = ((pairs < 0 ? x >> 2 : x << 2 * pairs) + 2) >> 2;
    int32_t root = 1 << 28;
    for (int32_t i = 0; i < 5; i++) {
        const int32_t cube = clamp(high_product(high_product(root, root), root), 0, (1 << 25) - 1) * 64;
        root = (high_product(3 << 27, root) - high_product(half, cube)) * 8;
    }
    *shift = -larger(11 - pairs, 0);
    return high_product(root, 1518500250) << larger(pairs - 11, 0);
}

FUNCTION int32_t inverse_root_q20(int32_t x)
{
    int32_t shift;
    const int32_t multiplier = inverse_root(x, &shift);
    return rescale(1, multiplier, 20 + shift);
}

/* 1 / (2 x) for x from a half to one, in Q31: three Newton steps from the line 48/17 - 32/17 x. */
INLINE int32_t inverse_of_twice(int32_t x)
{
    int32_t inverse = 1515870810 + high_product(x, -1010580540);
    for (int32_t i = 0; i < 3; i++)
        inverse += 4 * high_product(inverse, (1 << 29) - high_product(x, inverse));
    return inverse >= (1 << 30) ? INT32_MAX : 2 * inverse;
}

/* a / b, rescaled. Division by zero saturates. */
FUNCTION int32_t rescaled_ratio(int32_t a, int32_t b, int32_t multiplier, int32_t shift)
{
    if (a == 0 || b == 0)
        return clamp(a, -1, 1) * (1 << 20);
    if (b < 0)
        a = -a, b = -b;
    const int32_t zeros = __builtin_clz((uint32_t)b), headroom = __builtin_clrsb(a);
    const int32_t raw = rescale(a, inverse_of_twice(b << (zeros - 1)), headroom);
    shift -= 31 - zeros + headroom;
    return shift < -31 ? 0 : shift > 0 ? clamp(a, -1, 1) * (1 << 20) : rescale(raw, multiplier, shift);
}

INLINE int32_t saturating_shift_left(int32_t x, int32_t bits)
{
    return x > INT32_MAX >> bits ? INT32_MAX : x * (1 << bits);
}

/* The natural logarithm of a Q12.19 number of at least one, by the reference's rational function. */
FUNCTION int32_t log_q26(int32_t x)
{
    enum { ROOT_OF_HALF = 1518500250, FOURTH_ROOT_OF_HALF = 1805811301, LOG_OF_TWO = 1488522236 };
    /* Of two ways to split off a power of two, which lie half an octave apart, one leaves r near the fourth root. */
    const int32_t zeros = __builtin_clz((uint32_t)x), other_zeros = __builtin_clz((uint32_t)high_product(x, ROOT_OF_HALF));
    const int32_t r = smaller(saturating_shift_left(high_product(x << (zeros - 1), ROOT_OF_HALF), 1),
                              saturating_shift_left(x, other_zeros - 1));
    const int32_t octaves = larger((12 - zeros) * (1 << 25) + (1 << 23), (13 - other_zeros) * (1 << 25) - (1 << 23));
    const int32_t p = (int32_t)(((int64_t)r + FOURTH_ROOT_OF_HALF + 1) >> 1), q = 2 * (r - FOURTH_ROOT_OF_HALF);
    const int32_t square = high_product(q, q);
    const int32_t numerator = high_product(q, r) + high_product(high_product(q, square), 117049297);
    const int32_t excess = high_product(p, 1057819769 + q + high_product(127690142, square)) + high_product(638450708, q);
    const int32_t inverse = inverse_of_twice((int32_t)(((int64_t)excess + 0x80000000) >> 1));
    return 2 * (high_product(octaves, LOG_OF_TWO) + high_product(shift_right_rounded(numerator, 6), inverse));
}
