/* For property tests. GLib prints the seed of each run; --seed repeats it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ROUNDS 20000
#define PROPERTY_CASES 200 /* for a property that has many steps of its own */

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

static inline int between(int low, int high)
{
    return g_test_rand_int_range(low, high + 1);
}

static inline bool one_in(int count)
{
    return between(1, count) == 1;
}

static inline void property_run(const void *property)
{
    for (int i = 0; i < PROPERTY_CASES; i++)
        ((void (*)(void))property)();
}

static inline void property_add(const char *path, void (*property)(void))
{
    g_test_add_data_func(path, (const void *)property, property_run);
}
