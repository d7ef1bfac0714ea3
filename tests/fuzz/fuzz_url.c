/* The URL of a database or a service, and on the next line a text to quote. Nothing is connected to. */
#include "core/encoding.h"
#include "db/db.h"
#include "fuzz.h"
#include "http/internal.h"
#include "refusal.h"

static void check_database(const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Db) db = db_new(url, DB_OPEN_EXISTING, &error);
    if (db == NULL)
        fuzz_check_refusal(error);
}

static void check_service(char *url, const char *answer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(HttpTarget) target = http_target_new(&(HttpEndpoint){url, .headers = (char *[]){NULL}}, &error);
    if (target == NULL) {
        fuzz_check_refusal(error);
        return;
    }
    /* Both become part of a request's head. */
    g_autofree char *head = g_strconcat(target->authority, target->path, NULL);
    g_assert(target->path[0] == '/' && strchr(head, ' ') == NULL && text_is_plain(head, strlen(head)));
    g_autofree char *quote = http_target_quote(target, answer, strlen(answer));
    g_assert(text_is_plain(quote, strlen(quote)));
}

static void fuzz(Bytes input)
{
    g_auto(GStrv) lines = fuzz_lines(input, 2);
    if (!text_is_plain(lines[0], strlen(lines[0]))) /* as the config demands of any value */
        return;
    check_database(lines[0]);
    check_service(lines[0], lines[1]);
}
