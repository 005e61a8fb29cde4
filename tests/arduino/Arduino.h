#pragma once
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct SerialPort {
    void begin(unsigned long) {}
    explicit operator bool() { return true; }
    void print(const char *text) { fputs(text, stdout); }
    void println(const char *text) { puts(text); }
    void println(int number) { printf("%d\n", number); }
    void println(double number, int digits) { printf("%.*f\n", digits, number); }
};
extern SerialPort Serial;

unsigned long micros();
unsigned long millis();
void delay(unsigned long ms);
void yield();
void setup();
void loop();
