/* What a server shows of its settings and of other sessions' transactions; never their statements. */
#pragma once

#include "db/db.h"

/* Some transactions, and the oldest of them. */
typedef struct {
    int64_t count;
    int64_t age_us;
    char *oldest;       /* who it is, in words; NULL if there is none */
    const char *unseen; /* why there may be more, or NULL */
} Sighting;

void sighting_clear(Sighting *sighting);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sighting, sighting_clear)

/* Each fills in a zeroed sighting with the transactions that have been so for at least that long. Not for SQLite. */
bool server_idle_producers(Db *db, int64_t age_us, Sighting *sighting, GError **error);
bool server_open_transactions(Db *db, int64_t age_us, Sighting *sighting, GError **error);
bool server_prepared_transactions(Db *db, int64_t age_us, Sighting *sighting, GError **error);

/* The settings that bear on durability, by name, as applications get them. */
GHashTable *server_durability(Db *db, GError **error);

/* Only for SQLite: the full path of the file. Free with g_free. */
char *server_file(Db *db, GError **error);
