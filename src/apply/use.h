/* Follows a statement's tokens to learn which placeholders it computes with, however they are wrapped. */
#pragma once

#include "apply/scan.h"

typedef struct Uses Uses;

/* Sets `use` in the placeholders that are appended to this array from now on. */
Uses *uses_new(DbDialect dialect, GArray *placeholders);
void uses_free(Uses *uses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Uses, uses_free)

/* For each token that is not space. A placeholder is one token, given once it has been appended. */
void uses_take(Uses *uses, Bytes token);

/* Whether the latest tokens begin a call such as ABS( or ROUND(. */
bool uses_opened_calculation(const Uses *uses);
