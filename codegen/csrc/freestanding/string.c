#include <stdint.h>
#include <string.h>

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if (target < source)
        while (size--)
            *target++ = *source++;
    else
        while (size--)
            target[size] = source[size];
    return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int value, size_t size)
{
    for (uint8_t *target = to; size--;)
        *target++ = (uint8_t)value;
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    for (const uint8_t *left = a, *right = b; size--; left++, right++)
        if (*left != *right)
            return *left - *right;
    return 0;
}

size_t strnlen(const char *text, size_t limit)
{
    size_t length = 0;
    while (length < limit && text[length])
        length++;
    return length;
}

size_t strlen(const char *text) { return strnlen(text, SIZE_MAX); }

/* Clang calls these for structure copies and initialisers. */
#define ALIGNED_FORMS(name, parameters)                          \
    void name##4 parameters __attribute__((alias(#name)));       \
    void name##8 parameters __attribute__((alias(#name)))

void __aeabi_memcpy(void *to, const void *from, size_t size) { memmove(to, from, size); }
void __aeabi_memclr(void *to, size_t size) { memset(to, 0, size); }
void __aeabi_memset(void *to, size_t size, int value) { memset(to, value, size); }
ALIGNED_FORMS(__aeabi_memcpy, (void *, const void *, size_t));
ALIGNED_FORMS(__aeabi_memclr, (void *, size_t));
ALIGNED_FORMS(__aeabi_memset, (void *, size_t, int));
