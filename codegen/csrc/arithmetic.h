/* Integer arithmetic that rounds exactly as TensorFlow Lite's reference kernels do. */
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline, unused))

/* A routine in assembly has no frame, so compilers must not add canaries, counters or tracing calls to it. */
#if defined(__clang__)
#define UNGUARDED no_stack_protector
#if __has_attribute(no_profile_instrument_function)
#define UNCOUNTED no_profile_instrument_function
#else
#define UNCOUNTED
#endif
#elif __GNUC__ >= 11
#define UNGUARDED no_stack_protector
#define UNCOUNTED no_profile_instrument_function
#else
#define UNGUARDED optimize("no-stack-protector")
#define UNCOUNTED no_profile_instrument_function
#endif
#define ROUTINE static __attribute__((naked, noinline, no_instrument_function, UNGUARDED, UNCOUNTED))

typedef uint32_t __attribute__((may_alias, aligned(1))) loose_word;

INLINE int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
INLINE int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }
INLINE int32_t clamp(int32_t x, int32_t low, int32_t high) { return smaller(larger(x, low), high); }

/* The product of two Q31 numbers, rounded half up. */
INLINE int32_t high_product(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

INLINE int32_t high_word(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + 0x80000000) >> 32); }

/* Division by a power of two, rounded half away from zero. */
INLINE int32_t shift_right_rounded(int32_t x, int32_t bits)
{
    return bits ? (((x - (x < 0)) >> (bits - 1)) + 1) >> 1 : x;
}

INLINE int32_t rescale(int32_t x, int32_t multiplier, int32_t shift)
{
    int32_t raised = (int32_t)((uint32_t)x << larger(shift, 0));
    return shift_right_rounded(high_product(raised, multiplier), larger(-shift, 0));
}

/* For the 48-bit sums of int16 layers, where the reference keeps 16 bits of the multiplier. */
INLINE int32_t rescale_wide(int64_t x, int32_t multiplier, int32_t shift)
{
    shift = smaller(shift, 14);
    const int32_t coarse = multiplier < 0x7fff0000 ? (multiplier + (1 << 15)) >> 16 : 0x7fff;
    return (int32_t)((x * coarse + ((int64_t)1 << (14 - shift))) >> (15 - shift));
}

INLINE float clamp_float(float x, float low, float high)
{
    if (low > -__builtin_inff() && x < low)
        return low;
    return high < __builtin_inff() && x > high ? high : x;
}

/* A mask of a word's lowest `count` bytes. */
INLINE uint32_t bytes_below(int32_t count) { return count >= 4 ? UINT32_MAX : (1u << 8 * larger(count, 0)) - 1; }

/* The empty statements below keep compilers from turning these loops into calls of a bytewise memcpy. */
INLINE void fill_words(void *to, uint32_t word, int32_t count)
{
    loose_word *target = to;
    for (; count >= 4; count -= 4, target += 4) {
        __asm__("" : "+r"(target));
        target[0] = target[1] = target[2] = target[3] = word;
    }
    for (; count > 0; count--) {
        __asm__("" : "+r"(target));
        *target++ = word;
    }
}

INLINE void fill_bytes(void *to, int32_t byte, int32_t count)
{
    fill_words(to, (uint8_t)byte * 0x01010101u, count >> 2);
    for (uint8_t *target = (uint8_t *)to + (count & ~3); count & 3; count--) {
        __asm__("" : "+r"(target));
        *target++ = (uint8_t)byte;
    }
}

/* Copies upwards, so `to` may overlap `from` from below. */
INLINE void copy_bytes(void *to, const void *from, int32_t count)
{
    loose_word *target = to;
    const loose_word *source = from;
    for (int32_t rounds = count >> 4; rounds > 0; rounds--, source += 4, target += 4) {
        const uint32_t a = source[0], b = source[1], c = source[2], d = source[3];
        __asm__("" : "+r"(target));
        target[0] = a, target[1] = b, target[2] = c, target[3] = d;
    }
    for (int32_t words = count >> 2 & 3; words; words--) {
        __asm__("" : "+r"(target));
        *target++ = *source++;
    }
    for (int32_t i = 0; i < (count & 3); i++) {
        __asm__("" : "+r"(target));
        ((uint8_t *)target)[i] = ((const uint8_t *)source)[i];
    }
}
