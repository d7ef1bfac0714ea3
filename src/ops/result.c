#include "ops/result.h"

#include "core/timestamp.h"

#define LATEST_SHOWN_US (INT64_C(253402214400) * SECOND) /* the last day of the year 9999 */

Result *result_text(const char *text)
{
    if (text == NULL)
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_object_new_string(valid);
}

void result_set_text(Result *object, const char *key, const char *text)
{
    json_object_object_add(object, key, result_text(text));
}

void result_set_int(Result *object, const char *key, int64_t value)
{
    json_object_object_add(object, key, json_object_new_int64(value));
}

void result_set_bool(Result *object, const char *key, bool value)
{
    json_object_object_add(object, key, json_object_new_boolean(value));
}

void result_set_age(Result *object, const char *key, int64_t time_us, int64_t now_us)
{
    double seconds = MAX((double)now_us - (double)time_us, 0) / SECOND;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, "%.3f", seconds);
    json_object_object_add(object, key, time_us != NEVER ? json_object_new_double_s(seconds, digits) : NULL);
}

void result_set_time(Result *object, const char *key, int64_t time_us)
{
    g_autofree char *text = time_us != NEVER ? timestamp_format(MIN(time_us, LATEST_SHOWN_US)) : NULL;
    result_set_text(object, key, text);
}

Result *result_set_list(Result *object, const char *key)
{
    Result *list = json_object_new_array();
    json_object_object_add(object, key, list);
    return list;
}

Result *result_add_object(Result *list)
{
    Result *item = json_object_new_object();
    json_object_array_add(list, item);
    return item;
}

const char *result_get_text(const Result *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key));
}
