/* A fuzzer is one file that includes this and defines `fuzz`, which asserts what must hold for any input. */
#pragma once

#include <string.h>

#include "core/message.h"

/* No NUL follows the input, so that a read past its end is caught. */
static void fuzz(Bytes input);

/* For parsers that want one. Free with g_free. */
static inline char *fuzz_text(Bytes input)
{
    return memcpy(g_malloc0(input.length + 1), input.data, input.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((Bytes){(const char *)data, size});
    return 0;
}
