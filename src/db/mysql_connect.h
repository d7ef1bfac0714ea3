/* From a MySQL URL to a non-blocking connection. Connector/C owns the prefix mysql_, so ours is my_. */
#pragma once

#include <mysql.h>

#include "db/driver.h"

typedef enum {
    MY_TLS_DISABLED,
    MY_TLS_PREFERRED,
    MY_TLS_REQUIRED,
    MY_TLS_VERIFY_CA,
    MY_TLS_VERIFY_IDENTITY,
} MyTlsMode;

typedef struct {
    char *user, *password, *host, *path;
    int port;
    GHashTable *options;
    MyTlsMode tls_mode;
} MyTarget;

bool my_target_parse(MyTarget *target, const char *url, GError **error);
void my_target_clear(MyTarget *target);

/* Takes a handle fresh from my_new(). */
bool my_target_connect(const MyTarget *target, const Db *db, MYSQL *connection, GError **error);
MYSQL *my_new(void);

/*
 * Waits for what a suspended call asks, and returns the status to continue it with. When time is up it shuts the
 * socket, so that the call fails by itself and frees what it holds.
 */
int my_wait(const Db *db, MYSQL *connection, int status);

/* Runs function(handle, ...) by its _start and _cont halves, and leaves its value in *result. */
#define MY_AWAIT(db, connection, result, function, handle, ...)                        \
    for (int pending = function##_start(result, handle, ##__VA_ARGS__); pending != 0;) \
    pending = function##_cont(result, handle, my_wait(db, connection, pending))
