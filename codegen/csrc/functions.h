/* Functions that would otherwise need a maths library, and the reference's table look-ups. */
#define FUNCTION static __attribute__((unused))

typedef union {
    float real;
    int32_t bits;
} float_bits;

INLINE int32_t squared(int32_t x) { return x * x; }

INLINE int32_t round_float(float x)
{
    const float bounded = clamp_float(x, -1e9f, 1e9f);
    const int32_t whole = (int32_t)bounded;
    return whole + (int32_t)(2 * (bounded - (float)whole));
}

INLINE float sqrt_float(float x)
{
#if defined(__arm__) && defined(__ARM_FP)
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
#else
    return x < 0 ? __builtin_nanf("") : __builtin_sqrtf(__builtin_fabsf(x));
#endif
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

/* 2^20 / sqrt(x) for x from 1 to 65535, by the reference's five Newton steps in Q3.28. */
FUNCTION int32_t inverse_root_q20(int32_t x)
{
    if (x == 1)
        return 1 << 20;
    const int32_t pairs = (__builtin_clz((uint32_t)x) - 1) / 2 - 1, half = x << 2 * pairs >> 2;
    int32_t root = 1 << 28;
    for (int32_t i = 0; i < 5; i++) {
        const int32_t cube = clamp(high_product(high_product(root, root), root), 0, (1 << 25) - 1) * 64;
        root = (high_product(3 << 27, root) - high_product(half, cube)) * 8;
    }
    return rescale(1, high_product(root, 1518500250) << larger(pairs - 11, 0), 20 - larger(11 - pairs, 0));
}
