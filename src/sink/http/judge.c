#include "sink/http/judge.h"

#include <json.h>

#include "core/json_syntax.h"

#define JSON_ANSWER_BYTES MIB
#define QUOTED_ANSWER_BYTES (8 * KIB) /* more than is shown, so that a secret that starts in view is found whole */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

size_t judge_wanted_bytes(const HttpSinkConfig *config)
{
    return config->success_pointer != NULL ? JSON_ANSWER_BYTES : QUOTED_ANSWER_BYTES;
}

/* JSON's null comes back as NULL. */
static bool parse_body(const GString *body, json_object **value)
{
    if (body == NULL)
        return false;
    Bytes text = json_trim((Bytes){body->str, body->len});
    g_autoptr(json_tokener) tokener = json_tokener_new_ex(256);
    /* The space or NUL after it is passed too: that is what ends a bare number. */
    *value = json_tokener_parse_ex(tokener, text.data, (int)text.length + 1);
    return json_tokener_get_error(tokener) == json_tokener_success &&
           json_tokener_get_parse_end(tokener) >= text.length;
}

static bool is_number(json_object *value)
{
    return json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
}

/* To json-c, 0 and 0.0 differ. */
static bool are_equal(json_object *one, json_object *other)
{
    if (is_number(one) && is_number(other) && json_object_get_type(one) != json_object_get_type(other))
        return json_object_get_double(one) == json_object_get_double(other);
    return json_object_equal(one, other);
}

/* Why a 2xx answer does not meet the route's `success` rule, or NULL if it does. */
static const char *success_fault(const HttpSinkConfig *config, const HttpAnswer *answer)
{
    if (answer->body_truncated)
        return "it is larger than 1 MiB";
    g_autoptr(json_object) body = NULL;
    if (!parse_body(answer->body, &body))
        return "it is not JSON";
    json_object *found = NULL;
    if (json_pointer_get(body, config->success_pointer, &found) != 0)
        return "the field is missing";
    g_autoptr(json_object) wanted = json_tokener_parse(config->success_equals);
    return are_equal(found, wanted) ? NULL : "the field has another value";
}

static bool is_listed(const GArray *statuses, int status)
{
    for (unsigned i = 0; i < statuses->len; i++) {
        if (g_array_index(statuses, int64_t, i) == status)
            return true;
    }
    return false;
}

static Outcome failure_outcome(const HttpAnswer *answer)
{
    if (answer->end == HTTP_NOT_SENT || answer->status == 429 || (answer->status >= 502 && answer->status <= 504))
        return OUTCOME_UNAVAILABLE;
    /* A refusal is one even if its body is cut short. */
    return answer->status >= 300 ? OUTCOME_REJECTED : OUTCOME_UNKNOWN;
}

void judge_answer(const HttpSinkConfig *config, const HttpTarget *target, const HttpAnswer *answer, Delivery *delivery)
{
    if (http_answer_is_success(answer)) {
        const char *fault = config->success_pointer != NULL ? success_fault(config, answer) : NULL;
        delivery->outcome = fault == NULL ? OUTCOME_ACKNOWLEDGED : OUTCOME_REJECTED;
        if (fault == NULL)
            return;
        g_autofree char *said = http_answer_describe(answer, target);
        delivery->error = g_strdup_printf("answer is not a success: %s (%s)", fault, said);
    } else {
        delivery->permanent = answer->status >= 300 && is_listed(config->dead_on, answer->status);
        delivery->outcome = delivery->permanent ? OUTCOME_REJECTED : failure_outcome(answer);
        delivery->error = http_answer_describe(answer, target);
    }
    delivery->retry_after_us = answer->retry_after_us;
}
