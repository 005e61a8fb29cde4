// As much of an Arduino core as the example sketches use. Time is simulated, and the program ends after five seconds.
#include <math.h>
#include <stdlib.h>

#include "Arduino.h"
#include "PDM.h"

SerialPort Serial;
Microphone PDM;
static unsigned long now_us, heard_samples;

static void pass(unsigned long us)
{
    now_us += us;
    while (PDM.rate_hz && (heard_samples + 256) * 1000000 / PDM.rate_hz <= now_us) {
        PDM.held_bytes = 512;
        PDM.callback();
    }
    if (now_us > 5000000)
        exit(0);
}

int Microphone::read(void *buffer, size_t bytes)
{
    bytes = bytes < held_bytes ? bytes : held_bytes;
    for (size_t i = 0; i < bytes / 2; i++)
        ((int16_t *)buffer)[i] = (int16_t)(3000 * sin(0.3 * heard_samples++));
    held_bytes -= bytes;
    return bytes;
}

unsigned long micros()
{
    pass(100);
    return now_us;
}

unsigned long millis() { return micros() / 1000; }
void delay(unsigned long ms) { pass(1000 * ms); }
void yield() { pass(100); }

int main()
{
    setup();
    for (;;)
        loop();
}
