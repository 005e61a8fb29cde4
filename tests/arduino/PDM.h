#pragma once
#include <stddef.h>

struct Microphone {
    void onReceive(void (*function)()) { callback = function; }
    int begin(int channels, int rate) { return channels == 1 && rate == 16000 && (rate_hz = rate); }
    int available() { return held_bytes; }
    int read(void *buffer, size_t bytes);

    void (*callback)();
    int rate_hz;
    size_t held_bytes;
};
extern Microphone PDM;
