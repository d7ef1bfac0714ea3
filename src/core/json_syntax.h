/* JSON's grammar, to the letter. json-c takes more (NaN, raw control characters) and builds a tree to say so. */
#pragma once

#include "core/message.h"

#define JSON_SYNTAX_MAX_DEPTH 30 /* with an envelope around it, still within the limit of common parsers */

/* True for one value that any parser reads, with no space before or after it. A NUL must follow the text. */
bool json_is_one_value(Bytes text);

/* The text without a byte order mark before it, and without space at either end. */
Bytes json_trim(Bytes text);

/* Both as they are written, quotes included. */
typedef struct {
    Bytes name, value;
} JsonMember;

/* Steps through an object that passed json_is_one_value, starting from a zeroed member. False after the last. */
bool json_next_member(Bytes object, JsonMember *member);

/* The same for an array. */
bool json_next_element(Bytes array, Bytes *element);

/* What a string in such a value, quotes included, stands for. */
GString *json_decode_string(Bytes string);

/* The reverse: the text in quotes, with only those escapes that it needs. */
void json_append_string(GString *json, const char *text);
