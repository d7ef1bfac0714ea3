/* The small readers of text: each agrees with GLib, or takes only what its own writer gives. */
#include "core/base64.h"
#include "core/branch_name.h"
#include "core/log_limit.h"
#include "core/text.h"
#include "fuzz.h"
#include "sink/event.h"

static void check_base64(const char *text)
{
    g_autoptr(GBytes) bytes = base64_decode(text);
    if (bytes == NULL)
        return;
    g_autofree char *padded = g_strconcat(text, strlen(text) % 4 == 0 ? "" : strlen(text) % 4 == 3 ? "=" : "==", NULL);
    gsize length = 0;
    guchar *data = g_base64_decode(padded, &length);
    g_autoptr(GBytes) expected = g_bytes_new_take(data, length);
    g_assert(g_bytes_equal(bytes, expected));
}

static void check_names(const char *text)
{
    MessageOrigin origin;
    if (message_id_parse(7, text, &origin)) {
        char id[MESSAGE_ID_LENGTH + 1];
        message_id_format(7, origin, id);
        g_assert(g_ascii_strcasecmp(id, text) == 0);
    }
    BranchName name;
    if (branch_name_parse(text, &name))
        g_assert(strlen(text) < BRANCH_NAME_SIZE && strpbrk(text, "'\"\\") == NULL); /* it goes into SQL */
    LogSubject subject = log_subject(text);
    g_assert(subject.noun == NULL || subject.name[subject.name_length] == ':');
}

static void check_business_key(const char *text)
{
    g_free(event_business_key(text, "order.paid"));
    g_autoptr(GString) written = g_string_new(NULL);
    event_append_idempotency_key(written, &(Message){.topic = text, .idempotency_key = text});
    g_autofree char *key = event_business_key(written->str, text);
    g_assert(*text == '\0' || g_strcmp0(key, text) == 0);
}

static void fuzz(Bytes input)
{
    g_assert(text_is_utf8(input.data, input.length) == (g_utf8_validate_len(input.data, input.length, NULL) != 0));
    g_autofree char *clean = text_clean(input.data, input.length, 20);
    g_assert(strlen(clean) <= 20 && text_is_plain(clean, strlen(clean)));
    g_autofree char *text = fuzz_text(input);
    check_base64(text);
    check_names(text);
    check_business_key(text);
}
