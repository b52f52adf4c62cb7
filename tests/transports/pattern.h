/* Messages in which a lost, repeated, shifted or stale byte shows. */
#pragma once

#include "../harness/check.h"

static inline unsigned char byte_of(size_t at, int seed) {
    return (unsigned char)(seed * 131 + at * 7 + (at >> 8) + (at >> 16));
}

static inline void fill(unsigned char *bytes, size_t length, int seed) {
    for (size_t at = 0; at < length; at++) bytes[at] = byte_of(at, seed);
}

static inline int holds(const unsigned char *bytes, size_t length, int seed) {
    unsigned char difference = 0;
    for (size_t at = 0; at < length; at++) difference |= bytes[at] ^ byte_of(at, seed);
    return !difference;
}
