#pragma once

#include <glib.h>

/* NULL unless the text is base64, padded or not. */
GBytes *base64_decode(const char *text);
