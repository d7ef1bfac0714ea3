#pragma once

#include <glib.h>

/* NULL unless the text is base64, padded or not. GLib's decoder alone would skip what it does not know. */
GBytes *base64_decode(const char *text);
