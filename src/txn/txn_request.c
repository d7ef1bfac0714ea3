#include "txn/txn_request.h"

#include <string.h>

#include "apply/payload.h"
#include "core/branch_name.h"
#include "core/error.h"
#include "core/json_syntax.h"
#include "core/suggest.h"

#define SHAPE_HINT "\nhint: send {\"name\": \"...\", \"params\": {...}}"

bool txn_check_id(const char *id, GError **error)
{
    return txn_id_is_valid(id) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE,
                       "not a valid transaction id\nhint: use 1 to %d ASCII letters, digits, '_', '-', '.' and ':'",
                       TXN_ID_MAX_BYTES);
}

static void append_counted(GString *out, char kind, Bytes text)
{
    g_string_append_printf(out, "%c%zu:", kind, text.length);
    g_string_append_len(out, text.data, (gssize)text.length);
}

static int compare_members(const void *left, const void *right)
{
    Bytes a = ((const JsonMember *)left)->name;
    Bytes b = ((const JsonMember *)right)->name;
    return a.length != b.length ? (a.length > b.length) - (a.length < b.length) : memcmp(a.data, b.data, a.length);
}

/* A number counts as its digits, as it does for the statements. NOLINTNEXTLINE(misc-no-recursion): depth is bounded */
static void append_canonical(GString *out, Bytes value, GStringChunk *storage)
{
    if (*value.data == '{') {
        g_autoptr(GArray) members = g_array_new(false, false, sizeof(JsonMember));
        for (JsonMember member = {0}; json_next_member(value, &member);)
            g_array_append_vals(members, &(JsonMember){payload_unquote(member.name, storage), member.value}, 1);
        g_array_sort(members, compare_members);
        g_string_append_c(out, '{');
        for (guint i = 0; i < members->len; i++) {
            append_counted(out, 's', g_array_index(members, JsonMember, i).name);
            append_canonical(out, g_array_index(members, JsonMember, i).value, storage);
        }
        g_string_append_c(out, '}');
    } else if (*value.data == '[') {
        g_string_append_c(out, '[');
        for (Bytes element = {0}; json_next_element(value, &element);)
            append_canonical(out, element, storage);
        g_string_append_c(out, ']');
    } else if (*value.data == '"') {
        append_counted(out, 's', payload_unquote(value, storage));
    } else {
        append_counted(out, 'v', value);
    }
}

static void hash_request(TxnRequest *request, GStringChunk *storage)
{
    g_autoptr(GString) text = g_string_new(request->plan->name);
    append_canonical(text, request->params, storage);
    g_autoptr(GChecksum) sha256 = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(sha256, (const guchar *)text->str, (gssize)text->len);
    g_checksum_get_digest(sha256, request->hash, &(gsize){TXN_HASH_BYTES});
}

static bool as_usage_error(const GError *failure, GError **error)
{
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s", failure->message);
}

static bool is_word(Bytes text, const char *word)
{
    return text.length == strlen(word) && g_str_equal(text.data, word);
}

bool txn_request_read(const Participants *participants, Bytes text, TxnRequest *request, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Bytes root;
    if (!payload_open(text, &root, &failure))
        return as_usage_error(failure, error);
    g_autoptr(GStringChunk) storage = g_string_chunk_new(256);
    Bytes name = {0};
    *request = (TxnRequest){.params = {"{}", strlen("{}")}};
    for (JsonMember member = {0}; *root.data == '{' && json_next_member(root, &member);) {
        Bytes key = payload_unquote(member.name, storage);
        if (is_word(key, "name"))
            name = *member.value.data == '"' ? payload_unquote(member.value, storage) : name;
        else if (is_word(key, "params"))
            request->params = *member.value.data != 'n' ? member.value : request->params;
        else
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown field \"%s\"" SHAPE_HINT, suggest_shown(key.data));
    }
    if (name.data == NULL || strlen(name.data) != name.length)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"name\" must be the name of a transaction" SHAPE_HINT);
    if (*request->params.data != '{')
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"params\" must be an object" SHAPE_HINT);
    if ((request->plan = participants_plan(participants, name.data, error)) == NULL)
        return false;
    hash_request(request, storage);
    return true;
}

bool txn_request_params(const TxnRequest *request, const char *id, Message *params, GError **error)
{
    const Plan *plan = request->plan;
    g_autofree char *payload = g_strndup(request->params.data, request->params.length);
    *params = (Message){.origin.created_at_us = g_get_real_time(),
                        .topic = plan->name,
                        .idempotency_key = id,
                        .payload = {payload, request->params.length}};
    for (size_t i = 0; i < plan->databases; i++) {
        g_autoptr(GError) failure = NULL;
        if (!program_accepts(plan->programs[i], params, &failure))
            return as_usage_error(failure, error);
    }
    params->payload.data = g_steal_pointer(&payload);
    return true;
}
