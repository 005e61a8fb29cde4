/*
 * The audio front end: Hann window, FFT, power, mel bands, decibels and DCT, in fixed point.
 *
 * Each frame is shifted up until its peak fills 16 bits, and the shift is taken out again in the
 * logarithm, so quiet sound is as precise as loud. A complex number is a word with the real part low.
 */
#ifndef EVOBOARD_AUDIO_H
#define EVOBOARD_AUDIO_H

#include <stdint.h>

#define AUDIO_INLINE static inline __attribute__((always_inline, unused))
#define AUDIO_SCRATCH_BYTES(window) (4 * (window) + 8)

typedef uint32_t __attribute__((may_alias)) audio_pair;

struct audio_plan {
    int32_t window, hop, frames;
    int32_t bands;        /* 0 keeps every bin */
    int32_t coefficients; /* 0 skips the DCT */
    const int16_t *taper, *twiddles, *edges, *slopes, *cosines;
};

#ifdef __ARM_FEATURE_DSP
/* Keeps compilers from interleaving butterflies, for which there are too few registers. */
#define AUDIO_IN_ORDER() __asm__ volatile("" ::: "memory")
/* Keeps them from working out a short loop's length, which costs more than it saves. */
#define AUDIO_OPAQUE(value) __asm__("" : "+r"(value))
#define AUDIO_BINARY(name, instruction, portable)                          \
    AUDIO_INLINE uint32_t name(uint32_t a, uint32_t b)                     \
    {                                                                      \
        uint32_t result;                                                   \
        __asm__(instruction : "=r"(result) : "r"(a), "r"(b));              \
        return result;                                                     \
    }
#else
#define AUDIO_IN_ORDER()
#define AUDIO_OPAQUE(value)
#define AUDIO_BINARY(name, instruction, portable)                          \
    AUDIO_INLINE uint32_t name(uint32_t a, uint32_t b)                     \
    {                                                                      \
        const int32_t a0 = (int16_t)a, a1 = (int16_t)(a >> 16);            \
        const int32_t b0 = (int16_t)b, b1 = (int16_t)(b >> 16);            \
        (void)a0, (void)a1, (void)b0, (void)b1;                            \
        return (uint32_t)(portable);                                       \
    }
#endif
#define AUDIO_PACK(low, high) (((uint32_t)(low) & 0xffff) | (uint32_t)(high) << 16)

AUDIO_BINARY(audio_sum, "sadd16 %0, %1, %2", AUDIO_PACK(a0 + b0, a1 + b1))
AUDIO_BINARY(audio_difference, "ssub16 %0, %1, %2", AUDIO_PACK(a0 - b0, a1 - b1))
AUDIO_BINARY(audio_half_sum, "shadd16 %0, %1, %2", AUDIO_PACK((a0 + b0) >> 1, (a1 + b1) >> 1))
AUDIO_BINARY(audio_half_difference, "shsub16 %0, %1, %2", AUDIO_PACK((a0 - b0) >> 1, (a1 - b1) >> 1))
AUDIO_BINARY(audio_plus_i, "sasx %0, %1, %2", AUDIO_PACK(a0 - b1, a1 + b0))
AUDIO_BINARY(audio_minus_i, "ssax %0, %1, %2", AUDIO_PACK(a0 + b1, a1 - b0))
AUDIO_BINARY(audio_real_product, "smusd %0, %1, %2", (uint32_t)(a0 * b0) - (uint32_t)(a1 * b1))
AUDIO_BINARY(audio_imaginary_product, "smuadx %0, %1, %2", (uint32_t)(a0 * b1) + (uint32_t)(a1 * b0))
AUDIO_BINARY(audio_dot, "smuad %0, %1, %2", (uint32_t)(a0 * b0) + (uint32_t)(a1 * b1))
AUDIO_BINARY(audio_low_product, "smulbb %0, %1, %2", a0 * b0)
AUDIO_BINARY(audio_high_product, "smultt %0, %1, %2", a1 * b1)
AUDIO_BINARY(audio_high_halves, "pkhtb %0, %2, %1, asr #16", AUDIO_PACK(a1, b1))
AUDIO_BINARY(audio_half_plus_i, "shasx %0, %1, %2", AUDIO_PACK((a0 - b1) >> 1, (a1 + b0) >> 1))
AUDIO_BINARY(audio_half_minus_i, "shsax %0, %1, %2", AUDIO_PACK((a0 + b1) >> 1, (a1 - b0) >> 1))

/* sum + value * factor / 65536, for the low half of `factor`. */
AUDIO_INLINE uint32_t audio_add_scaled(uint32_t sum, uint32_t value, uint32_t factor)
{
#ifdef __ARM_FEATURE_DSP
    __asm__("smlawb %0, %1, %2, %0" : "+r"(sum) : "r"(value), "r"(factor));
    return sum;
#else
    return sum + (uint32_t)((int64_t)(int32_t)value * (int16_t)factor >> 16);
#endif
}

/* Half of z * w, for w in Q15. */
AUDIO_INLINE uint32_t audio_half_rotated(uint32_t z, uint32_t w)
{
    return audio_high_halves(audio_real_product(z, w), audio_imaginary_product(z, w));
}

AUDIO_INLINE uint32_t audio_weighted(uint32_t pair, uint32_t weights)
{
    return audio_high_halves(audio_low_product(pair, weights), audio_high_product(pair, weights));
}

/* Writes the windowed frame, and returns how many bits it was shifted up. */
AUDIO_INLINE int32_t audio_taper(const audio_pair *samples, const audio_pair *taper, audio_pair *out, int32_t size)
{
    uint32_t sign_changes = 0;
    for (const audio_pair *s = samples; s != samples + size; s += 16) {
#pragma GCC unroll 16
        for (int32_t i = 0; i < 16; i++)
            sign_changes |= s[i] ^ s[i] << 1;
    }
    const int32_t shift = __builtin_clz(sign_changes | sign_changes << 16 | 0x10000);
    const uint32_t spilled_bits = ((1u << shift) - 1) << 16;
    /* The window's halves add up to its peak, which saves every second read from flash. */
    const uint32_t peak = (taper[size / 2] & 0xffff) * 0x10001;
    for (const audio_pair *end = taper + size / 2; taper != end; samples += 4, taper += 4, out += 4) {
#pragma GCC unroll 4
        for (int32_t i = 0; i < 4; i++) {
            const uint32_t rising = taper[i], early = samples[i], late = samples[i + size / 2];
            out[i] = audio_weighted(early << shift & ~spilled_bits, rising);
            out[i + size / 2] = audio_weighted(late << shift & ~spilled_bits, peak - rising);
        }
    }
    return shift;
}

/* One radix-4 pass of a Stockham FFT, which needs no reordering. It divides by four. */
AUDIO_INLINE void audio_pass(const audio_pair *__restrict in, audio_pair *__restrict out, const audio_pair *twiddles,
                             int32_t size, int32_t run)
{
    const int32_t quarter = size / 4, unrolled = run == 1 ? 1 : 4;
#pragma GCC unroll 1
    for (int32_t turn = 0; turn < 2 * quarter; turn += 2 * run, out += 3 * run) {
        const uint32_t w1 = twiddles[turn], w2 = twiddles[2 * turn], w3 = twiddles[3 * turn];
#pragma GCC unroll 1
        for (const audio_pair *end = in + run; in != end; in += unrolled, out += unrolled) {
#pragma GCC unroll 4
            for (int32_t i = 0; i < unrolled; i++) {
                const uint32_t a = in[i], b = in[i + quarter], c = in[i + 2 * quarter], d = in[i + 3 * quarter];
                const uint32_t even = audio_half_sum(a, c), even_turned = audio_half_difference(a, c);
                const uint32_t odd = audio_half_sum(b, d), odd_turned = audio_half_difference(b, d);
                out[i] = audio_half_sum(even, odd);
                out[i + 2 * run] = audio_half_rotated(audio_difference(even, odd), w2);
                out[i + run] = audio_half_rotated(audio_minus_i(even_turned, odd_turned), w1);
                out[i + 3 * run] = audio_half_rotated(audio_plus_i(even_turned, odd_turned), w3);
                AUDIO_IN_ORDER();
            }
        }
    }
}

/* The last pass has no twiddles. It need not divide either: a Hann window's mean is half its peak. */
AUDIO_INLINE void audio_last_pass(audio_pair *z, int32_t size, int32_t run)
{
#pragma GCC unroll 4
    for (const audio_pair *end = z + run; z != end; z++) {
        if (2 * run == size) {
            const uint32_t a = z[0], b = z[run];
            z[0] = audio_sum(a, b);
            z[run] = audio_difference(a, b);
        } else {
            const uint32_t a = z[0], b = z[run], c = z[2 * run], d = z[3 * run];
            z[0] = audio_sum(audio_sum(a, c), audio_sum(b, d));
            z[run] = audio_minus_i(audio_difference(a, c), audio_difference(b, d));
            z[2 * run] = audio_difference(audio_sum(a, c), audio_sum(b, d));
            z[3 * run] = audio_plus_i(audio_difference(a, c), audio_difference(b, d));
        }
    }
}

/* Untangles the transform of even and odd samples into the power of half of each bin, 0 to `size`. */
AUDIO_INLINE void audio_power(audio_pair *z, const audio_pair *twiddles, int32_t size)
{
    z[size] = z[0];
#pragma GCC unroll 4
    for (int32_t k = 0; k <= size / 2; k++) {
        const uint32_t a = z[k], swapped = z[size - k] << 16 | z[size - k] >> 16;
        const uint32_t even = audio_half_sum(audio_half_minus_i(a, swapped), 0x00010001);
        const uint32_t odd = audio_half_rotated(audio_half_plus_i(a, swapped), twiddles[k]);
        const uint32_t lower = audio_minus_i(even, odd), upper = audio_plus_i(even, odd);
        z[k] = audio_dot(lower, lower);
        z[size - k] = audio_dot(upper, upper);
    }
}

AUDIO_INLINE int32_t audio_within_12_bits(int32_t x)
{
#ifdef __ARM_FEATURE_DSP
    __asm__("ssat %0, #12, %0" : "+r"(x));
    return x;
#else
    return x < -2048 ? -2048 : x > 2047 ? 2047 : x;
#endif
}

/* The level of power * 2^exponent, in sixteenths of 0.4 dB, from -60 dB to 42 dB. */
AUDIO_INLINE int32_t audio_level(uint32_t power, int32_t exponent)
{
    enum { PER_OCTAVE_Q6 = 7706, WINDOW_LOSS = 362, MIDDLE = -22 * 16 - 8 };
    if (!power)
        return MIDDLE - 2048;
    const int32_t zeros = __builtin_clz(power);
    const int32_t fraction = (int32_t)(power << zeros >> 21 & 1023);
    const int32_t bow = (fraction * (1024 - fraction) * 3) >> 13; /* log2(1 + f) - f, within 0.013 */
    const int32_t octaves = (exponent + 31 - zeros) * 1024 + fraction + bow;
    return MIDDLE + audio_within_12_bits((octaves * PER_OCTAVE_Q6 + (WINDOW_LOSS - MIDDLE) * 65536) >> 16);
}

/* Neighbouring triangles share their bins: what does not rise into one band falls out of the last. */
AUDIO_INLINE void audio_mel_bands(const struct audio_plan *plan, const audio_pair *power, audio_pair *bands)
{
    const audio_pair *bin = power + plan->edges[0], *slopes = (const audio_pair *)plan->slopes;
    uint32_t risen = 0;
    for (const int16_t *edge = plan->edges + 1; edge != plan->edges + plan->bands + 2; edge++) {
        const audio_pair *const end = power + *edge;
        const uint32_t step = *slopes >> 16;
        uint32_t weight = *slopes++, half_rising = 0, total = risen;
        if ((end - bin) & 1) {
            half_rising = audio_add_scaled(0, *bin, weight);
            total += *bin++;
            weight += step;
        }
#pragma GCC unroll 1
        for (; bin != end; bin += 2, weight += 2 * step) {
            half_rising = audio_add_scaled(audio_add_scaled(half_rising, bin[0], weight), bin[1], weight + step);
            total += bin[0] + bin[1];
            AUDIO_OPAQUE(bin);
        }
        risen = 2 * half_rising;
        *bands++ = total - risen;
    }
}

AUDIO_INLINE int8_t *audio_frame(const struct audio_plan *plan, const int16_t *samples, int8_t *out, void *scratch)
{
    const int32_t size = plan->window / 2;
    const audio_pair *twiddles = (const audio_pair *)plan->twiddles;
    audio_pair *z = (audio_pair *)scratch, *spare = z + size + 1;
    const int32_t shift = audio_taper((const audio_pair *)samples, (const audio_pair *)plan->taper, z, size);
    int32_t run = 1, halvings = 1;
#pragma GCC unroll 4
    for (int32_t pass = 0; pass < 4; pass++) {
        if (4 * run < size) {
            audio_pair *const result = spare;
            audio_pass(z, result, twiddles, size, run);
            spare = z, z = result, run *= 4, halvings += 2;
        }
    }
    audio_last_pass(z, size, run);
    audio_power(z, twiddles, size);

    const int32_t exponent = 2 * (halvings - shift - 15), count = plan->bands ? plan->bands : size + 1;
    if (plan->bands) {
        audio_mel_bands(plan, z, spare);
        z = spare + 1; /* the first is what lies below the lowest band's peak, and is no band */
    }
    for (int32_t k = 0; k < count; k++) {
        const int32_t level = audio_level(z[k], exponent);
        if (plan->coefficients)
            z[k] = (uint32_t)level;
        else
            *out++ = (int8_t)(((level + 8) >> 4) + 22);
    }
    for (int32_t row = 0; row < plan->coefficients; row++) {
        int32_t sum = 1 << 18;
#pragma GCC unroll 4
        for (int32_t band = 0; band < plan->bands; band++)
            sum += (int32_t)z[band] * plan->cosines[row * plan->bands + band];
        sum >>= 19;
        *out++ = (int8_t)(sum < -128 ? -128 : sum > 127 ? 127 : sum);
    }
    return out;
}

AUDIO_INLINE void audio_each_frame(const struct audio_plan *plan, const int16_t *samples, int8_t *out, void *scratch)
{
    for (int32_t frame = 0; frame < plan->frames; frame++)
        out = audio_frame(plan, samples + frame * plan->hop, out, scratch);
}

#endif
