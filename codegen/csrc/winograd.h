/* The parts of a Winograd convolution that run too seldom to need assembly. A word is two 16-bit channels. */
INLINE uint32_t pair_sum(uint32_t a, uint32_t b)
{
    __asm__("sadd16 %0, %0, %1" : "+r"(a) : "r"(b));
    return a;
}

INLINE uint32_t pair_difference(uint32_t a, uint32_t b)
{
    __asm__("ssub16 %0, %0, %1" : "+r"(a) : "r"(b));
    return a;
}

INLINE void spread_taps(uint32_t *to, int32_t pitch, uint32_t first, uint32_t middle, uint32_t last)
{
    const uint32_t ends = pair_sum(first, last);
    to[0] = first;
    to[pitch] = pair_sum(ends, middle);
    to[2 * pitch] = pair_difference(ends, middle);
    to[3 * pitch] = last;
}

/* From nine words of taps for every four channels to a filter's 16 positions, in every second word of `to`. */
static __attribute__((noinline)) void transform_filter(uint32_t *to, const uint32_t *taps, int32_t pairs)
{
    for (int32_t pair = 0; pair < pairs; pair++, to += 2) {
        uint32_t wide[9], rows[12];
#pragma GCC unroll 9
        for (int32_t i = 0; i < 9; i++)
            __asm__("sxtb16 %0, %1" : "=r"(wide[i]) : "r"(taps[pair / 2 * 9 + i] >> pair % 2 * 8));
#pragma GCC unroll 3
        for (int32_t x = 0; x < 3; x++)
            spread_taps(rows + x, 3, wide[x], wide[3 + x], wide[6 + x]);
#pragma GCC unroll 4
        for (int32_t y = 0; y < 4; y++)
            spread_taps(to + 8 * y * pairs, 2 * pairs, rows[3 * y], rows[3 * y + 1], rows[3 * y + 2]);
    }
}

/* A stretch of a row, with `zero` for the bytes before `first` and from `end`. */
static __attribute__((noinline)) void pad_row(int8_t *to, const int8_t *from, int32_t first, int32_t end, int32_t size,
                                              int32_t zero)
{
    fill_bytes(to, zero, first);
    copy_bytes(to + first, from, end - first);
    fill_bytes(to + end, zero, size - end);
}
