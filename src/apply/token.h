/* Cuts SQL into as many kinds of token as are needed to tell its code from its text. */
#pragma once

#include "db/db.h"

typedef enum {
    TOKEN_SPACE, /* or a comment */
    TOKEN_WORD,  /* or a number */
    TOKEN_QUOTED,
    TOKEN_SIGN,
    TOKEN_UNCLOSED,
} TokenKind;

bool token_is_word_byte(char byte);

/* The token that starts at *at, which is not the end. Moves *at past it. */
TokenKind token_next(DbDialect dialect, const char **at);

/* In any case. */
bool token_is(Bytes token, const char *text);
