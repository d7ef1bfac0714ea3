#include "db/driver.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "db/fiber.h"

#define MAX_MESSAGE_BYTES 600

GQuark db_error_quark(void)
{
    return g_quark_from_static_string("outbox-db-error");
}

bool db_fail(GError **error, DbError code, const char *message, const char *hint)
{
    g_autofree char *line = g_strstrip(text_clean(message, strlen(message), MAX_MESSAGE_BYTES));
    g_set_error(error, DB_ERROR, (int)code, "%s%s%s", line, hint == NULL ? "" : "\nhint: ", hint == NULL ? "" : hint);
    return false;
}

bool db_check_placeholders(size_t found, const GArray *parameters, GError **error)
{
    return found == parameters->len ||
           db_fail(error, DB_ERROR_FAILED, "the server does not find the statement's parameters where outboxd does",
                   "write a quote inside a string as '', and end no string with a backslash");
}

bool db_may_continue(const Db *db, GError **error)
{
    if (db->interrupted)
        return db_fail(error, DB_ERROR_UNAVAILABLE, "the database call was interrupted", NULL);
    if (g_get_monotonic_time() >= db->deadline_us)
        return db_fail(error, DB_ERROR_UNAVAILABLE, "the database did not answer in time", NULL);
    return true;
}

int db_wait(const Db *db, int socket, int events, GError **error)
{
    while (db_may_continue(db, error)) {
        struct pollfd watched[] = {{.fd = socket, .events = (short)events}, {.fd = db->interrupt_fd, .events = POLLIN}};
        int64_t left_us = CLAMP(db->deadline_us - g_get_monotonic_time(), 0, HOUR);
        if (fiber_is_running())
            watched[0].revents = (short)fiber_wait(socket, events, db->deadline_us);
        else if (poll(watched, G_N_ELEMENTS(watched), (int)(left_us / MILLISECOND) + 1) < 0 && errno != EINTR)
            return db_fail(error, DB_ERROR_UNAVAILABLE, g_strerror(errno), NULL);
        /* The client library learns of a broken socket by using it. */
        if (watched[0].revents != 0)
            return (watched[0].revents & events) != 0 ? watched[0].revents & events : events;
    }
    return 0;
}

bool db_socket_is_quiet(int socket)
{
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    return socket >= 0 && poll(&watched, 1, 0) <= 0;
}

int64_t db_lock_wait_us(const Db *db)
{
    return MIN(db->timeout_us / 2, db->lock_wait_limit_us);
}

bool db_check_user_info(const char *url, GError **error)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *rest = authority + strcspn(authority, "@/");
    if (*rest == '@')
        rest++;
    if (rest[strcspn(rest, "@?")] != '@')
        return true;
    return outbox_fail(error, OUTBOX_ERROR_USAGE,
                       "the database URL has an @ after its host begins\n"
                       "hint: in a user name, password or database name, write @ as %%40 and / as %%2F");
}
