/* A row's headers and key: a message without a defect holds nothing that could break out of a header. */
#include "core/encoding.h"
#include "fuzz.h"

static void check_plain(const char *text)
{
    g_assert(g_utf8_validate(text, -1, NULL));
    for (; *text != '\0'; text++)
        g_assert(!g_ascii_iscntrl(*text));
}

static void fuzz(Bytes input)
{
    g_autoptr(Message) keyed = message_new(1, &(MessageRow){.topic = {"t", 1}, .key = input});
    if (keyed->defect == NULL && keyed->key != NULL) {
        g_assert(strlen(keyed->key) == input.length);
        check_plain(keyed->key);
    }
    g_autoptr(Message) message = message_new(1, &(MessageRow){.topic = {"t", 1}, .headers = input});
    for (char **header = message->headers; message->defect == NULL && header != NULL && *header != NULL; header += 2) {
        g_assert(header[0][0] != '\0' && strpbrk(header[0], G_CSET_A_2_Z " :\"") == NULL);
        check_plain(header[0]);
        check_plain(header[1]);
    }
}
