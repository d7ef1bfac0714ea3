#include "apply/value.h"

#include <float.h>
#include <string.h>

#include "apply/error.h"
#include "apply/payload.h"
#include "core/error.h"
#include "core/json_syntax.h"
#include "core/suggest.h"
#include "core/text.h"
#include "core/timestamp.h"

#define LARGEST_EXPONENT 400 /* past that of any double */
#define MYSQL_DECIMAL_DIGITS 65
#define MYSQL_DECIMAL_PLACES 30

enum {
    META_ID,
    META_TOPIC,
    META_KEY,
    META_IDEMPOTENCY_KEY,
    META_CREATED_AT,
    META_PAYLOAD,
    META_HEADERS,
};
static const char *const METADATA[] = {"@id",         "@topic",   "@key",     "@idempotency_key",
                                       "@created_at", "@payload", "@headers", NULL};

static size_t metadata_index(const Placeholder *placeholder)
{
    size_t index = 0;
    while (METADATA[index] != NULL && !g_str_equal(METADATA[index], placeholder->path[0]))
        index++;
    return index;
}

bool value_is_metadata(const Placeholder *placeholder)
{
    return placeholder->path[0][0] == '@';
}

bool value_check_name(const Placeholder *placeholder, GError **error)
{
    size_t index = metadata_index(placeholder);
    guint steps = g_strv_length(placeholder->path);
    if (!value_is_metadata(placeholder) || (index < META_HEADERS && steps == 1) ||
        (index == META_HEADERS && steps == 2 && placeholder->path[1][0] == '.'))
        return true;
    return outbox_fail(
        error, OUTBOX_ERROR_USAGE,
        "a message has no :@%s like this\nhint: there are :@id, :@topic, :@key, :@idempotency_key, :@created_at, "
        ":@payload and :@headers.NAME",
        suggest_shown(placeholder->path[0] + 1));
}

static DbArg kept_text(const char *text, size_t length, GStringChunk *storage)
{
    return db_text_bytes((Bytes){g_string_chunk_insert_len(storage, text, (gssize)length), length});
}

/* PostgreSQL gets text in all cases, and reads this form as bytea. */
static DbArg whole_payload(DbDialect dialect, const Message *message, GStringChunk *storage)
{
    Bytes payload = message->payload;
    if (!message->binary && g_utf8_validate_len(payload.data, payload.length, NULL))
        return db_text_bytes(payload);
    if (dialect != DB_POSTGRES)
        return db_bytes(payload);
    g_autoptr(GString) hex = g_string_new("\\x");
    text_append_hex(hex, payload.data, payload.length);
    return kept_text(hex->str, hex->len, storage);
}

DbArg value_of_metadata(DbDialect dialect, const Placeholder *placeholder, const Message *message,
                        GStringChunk *storage)
{
    switch (metadata_index(placeholder)) {
    case META_ID:
        /* A transaction's params have no id but the caller's. */
        return db_text(message->id[0] != '\0' ? message->id : message->idempotency_key);
    case META_TOPIC:
        return db_text(message->topic);
    case META_KEY:
        return db_text(message->key);
    case META_IDEMPOTENCY_KEY:
        return db_text(message->idempotency_key);
    case META_CREATED_AT: {
        /* MySQL takes no zone. */
        g_autofree char *time = timestamp_format(message->origin.created_at_us);
        return time != NULL ? kept_text(time, strcspn(time, dialect == DB_MYSQL ? "Z" : ""), storage) : db_null();
    }
    case META_PAYLOAD:
        return whole_payload(dialect, message, storage);
    default: {
        g_autofree char *name = g_ascii_strdown(placeholder->path[1] + 1, -1);
        return db_text(message_header(message, name));
    }
    }
}

/* A JSON number without its exponent: 1.25e1 becomes 12.5, which an exact type reads exactly. */
static const char *plain_digits(const char *number, GStringChunk *storage)
{
    size_t mantissa = strcspn(number, "eE");
    int64_t exponent = number[mantissa] != '\0' ? g_ascii_strtoll(number + mantissa + 1, NULL, 10) : 0;
    if (number[mantissa] == '\0' || exponent < -LARGEST_EXPONENT || exponent > LARGEST_EXPONENT)
        return number;
    bool negative = *number == '-';
    g_autoptr(GString) digits = g_string_new_len(number + negative, (gssize)(mantissa - negative));
    int64_t point = (int64_t)strcspn(digits->str, ".") + exponent;
    g_string_replace(digits, ".", "", 1);
    for (; point < 1; point++)
        g_string_prepend_c(digits, '0');
    while ((int64_t)digits->len < point)
        g_string_append_c(digits, '0');
    if (point < (int64_t)digits->len)
        g_string_insert_c(digits, point, '.');
    g_string_erase(digits, 0, MIN((int64_t)strspn(digits->str, "0"), point - 1));
    g_string_prepend(digits, negative ? "-" : "");
    return g_string_chunk_insert(storage, digits->str);
}

static bool fits_mysql_decimal(const char *number)
{
    const char *digits = number + (*number == '-');
    size_t whole = strcspn(digits, ".");
    size_t places = strlen(digits) - whole - (digits[whole] == '.');
    return strpbrk(digits, "eE") == NULL && places <= MYSQL_DECIMAL_PLACES && whole + places <= MYSQL_DECIMAL_DIGITS;
}

/* Two such numbers compare as their doubles do. */
static bool fits_double(const char *number)
{
    size_t digits = 0;
    for (const char *at = number + strspn(number, "-0."); *at != '\0'; at++)
        digits += *at != '.';
    return strpbrk(number, "eE") == NULL && digits <= DBL_DIG;
}

static bool bind_number(DbDialect dialect, const Placeholder *placeholder, const char *written, GStringChunk *storage,
                        DbArg *arg, GError **error)
{
    const char *number = plain_digits(written, storage);
    *arg = db_text(number);
    if (dialect == DB_POSTGRES)
        return true;
    if (strchr(number, '.') == NULL && g_ascii_string_to_signed(number, 10, INT64_MIN, INT64_MAX, &arg->integer, NULL))
        arg->type = DB_ARG_INT;
    else if (dialect == DB_SQLITE && placeholder->use != USE_OTHER &&
             (placeholder->use == USE_COMPUTED || !fits_double(number)))
        return apply_fail(error, APPLY_ERROR_FIELD,
                          "bad field: SQLite would round :%s; send a whole number, or write CAST(:%s AS REAL)",
                          placeholder->name, placeholder->name);
    /* SQLite has no decimals. Text keeps the digits where it is stored, but is greater than every number. */
    else if (dialect == DB_SQLITE ? placeholder->use != USE_OTHER : fits_mysql_decimal(number))
        arg->type = DB_ARG_DECIMAL;
    else if (placeholder->use == USE_COMPUTED)
        return apply_fail(error, APPLY_ERROR_FIELD, "bad field: :%s has more digits than MySQL computes with exactly",
                          placeholder->name);
    return true;
}

static bool is_number(Bytes text)
{
    return (*text.data == '-' || g_ascii_isdigit(*text.data)) && json_is_one_value(text);
}

/* Such as "+1.50" or " .5", which MySQL reads as a double. Other text may be a date, or else MySQL refuses it. */
static bool resembles_number(const char *text)
{
    char *end = NULL;
    g_ascii_strtod(text, &end);
    return end[strspn(end, " \t\r\n\v\f")] == '\0';
}

bool value_of_field(DbDialect dialect, const Placeholder *placeholder, Bytes root, GStringChunk *storage, DbArg *arg,
                    GError **error)
{
    Bytes json = payload_find(root, placeholder->path);
    if (json.data == NULL)
        return apply_fail(error, APPLY_ERROR_FIELD, "missing field: the payload has no :%s", placeholder->name);
    char first = *json.data;
    if (first == 'n') {
        *arg = db_null();
        return true;
    }
    *arg = first == '"' ? db_text_bytes(payload_unquote(json, storage)) : kept_text(json.data, json.length, storage);
    if (strlen(arg->bytes.data) != arg->bytes.length)
        return apply_fail(error, APPLY_ERROR_FIELD, "bad field: :%s has a NUL character", placeholder->name);

    /* On text, MySQL would compute in floating point, and SQLite would take what is no number for 0. */
    bool must_be_number = placeholder->use == USE_COMPUTED && dialect != DB_POSTGRES;
    if ((first != '"' || must_be_number) && is_number(arg->bytes))
        return bind_number(dialect, placeholder, arg->bytes.data, storage, arg, error);
    if ((first == 't' || first == 'f') && dialect != DB_POSTGRES)
        *arg = db_int(first == 't');
    else if (must_be_number && (dialect == DB_SQLITE || resembles_number(arg->bytes.data)))
        return apply_fail(error, APPLY_ERROR_FIELD, "bad field: :%s is not a number as JSON writes one",
                          placeholder->name);
    return true;
}
