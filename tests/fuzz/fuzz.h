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

/* For parsers that take several texts. There are always `count`; the last has the rest. Free with g_strfreev. */
static inline char **fuzz_lines(Bytes input, int count)
{
    g_autofree char *text = fuzz_text(input);
    char **lines = g_new0(char *, count + 1);
    const char *at = text;
    for (int i = 0; i < count; i++) {
        size_t length = i + 1 < count ? strcspn(at, "\n") : strlen(at);
        lines[i] = g_strndup(at, length);
        at += length + (at[length] != '\0');
    }
    return lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((Bytes){(const char *)data, size});
    return 0;
}
