/* zcbor includes this header, but uses its format macros only for logging, which is off. */
#include <stdint.h>
