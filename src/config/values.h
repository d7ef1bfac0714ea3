/* The kinds of value that a setting can have. Each is a ReadValue; the comments give the type of its field. */
#pragma once

#include "config/setting.h"

bool read_integer(Reader *reader, const Node *node, void *field);  /* int64_t, from min to max */
bool read_integers(Reader *reader, const Node *node, void *field); /* GArray of them */
bool read_duration(Reader *reader, const Node *node, void *field); /* int64_t, from min to max */
bool read_boolean(Reader *reader, const Node *node, void *field);  /* bool */
bool read_choice(Reader *reader, const Node *node, void *field);   /* an enum */
bool read_name(Reader *reader, const Node *node, void *field);     /* char * */
bool read_text(Reader *reader, const Node *node, void *field);     /* char * */
bool read_path(Reader *reader, const Node *node, void *field);     /* char * */

bool read_database_url(Reader *reader, const Node *node, void *field);   /* char * */
bool read_database_name(Reader *reader, const Node *node, void *field);  /* char * */
bool read_database_names(Reader *reader, const Node *node, void *field); /* char ** */
bool read_topics(Reader *reader, const Node *node, void *field);         /* char ** */
bool read_backoff(Reader *reader, const Node *node, void *field);        /* RetryPolicy */
bool read_start(Reader *reader, const Node *node, void *field);          /* int64_t */

/* A list that is not empty, into a char **. `add` puts one item's text in a GPtrArray. */
bool read_texts(Reader *reader, const Node *node, ReadValue add, void *field);

/* A map, into a char ** of name, value, ... */
typedef bool (*AddPair)(Reader *reader, const Node *key, const Node *value, GPtrArray *pairs);
bool read_pairs(Reader *reader, const Node *map, AddPair add, void *field);

/* In http_values.c. */
bool read_http_url(Reader *reader, const Node *node, void *field);     /* char * */
bool read_headers(Reader *reader, const Node *node, void *field);      /* char ** */
bool read_secrets(Reader *reader, const Node *node, void *field);      /* GPtrArray of GBytes */
bool read_json_pointer(Reader *reader, const Node *node, void *field); /* char * */
bool read_json_scalar(Reader *reader, const Node *node, void *field);  /* char *, as JSON text */
