/* For property tests. GLib prints the seed of each run; --seed repeats it. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define ROUNDS 20000

#define RANDOM_ITEM(array) ((array)[g_test_rand_int_range(0, G_N_ELEMENTS(array))])

static inline uint64_t random_bits(void)
{
    uint64_t high = (uint32_t)g_test_rand_int();
    return high << 32 | (uint32_t)g_test_rand_int();
}

static inline int64_t random_below(int64_t limit)
{
    return (int64_t)(random_bits() % (uint64_t)limit);
}
