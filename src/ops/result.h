/* Operations return JSON, which the commands print and the API serves. These build it. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>

typedef json_object Result;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, json_object_put)

/* The result stays valid UTF-8 whatever the database held. NULL gives null. */
Result *result_text(const char *text);

void result_set_text(Result *object, const char *key, const char *text);
void result_set_int(Result *object, const char *key, int64_t value);
void result_set_bool(Result *object, const char *key, bool value);

/* Seconds from a time until now, to the millisecond; null if the time is NEVER. */
void result_set_age(Result *object, const char *key, int64_t time_us, int64_t now_us);

/* ISO 8601 in UTC; null if the time is NEVER. */
void result_set_time(Result *object, const char *key, int64_t time_us);

/* Each returns the new, empty value, which its parent owns. */
Result *result_set_list(Result *object, const char *key);
Result *result_add_object(Result *list);

/* The text of a member, or NULL. */
const char *result_get_text(const Result *object, const char *key);
