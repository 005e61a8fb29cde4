/* zcbor includes this header, but uses it only for logging, which is off. */
