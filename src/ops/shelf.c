#include "ops/shelf.h"

/* Short, because a connection that only reads never learns that its server is no longer the primary. */
#define LIFE_US (20 * SECOND)

typedef struct {
    Db *db;
    char *url;
    DbOpenMode mode;
    int64_t expires_at_us;
    bool in_use;
} Kept;

struct Shelf {
    GMutex lock; /* for the rest */
    GPtrArray *kept;
    bool interrupted;
};

static _Thread_local Shelf *adopted;

static void kept_free(void *data)
{
    Kept *kept = data;
    db_free(kept->db);
    g_free(kept->url);
    g_free(kept);
}

Shelf *shelf_new(void)
{
    Shelf *shelf = g_new0(Shelf, 1);
    shelf->kept = g_ptr_array_new_with_free_func(kept_free);
    return shelf;
}

void shelf_free(Shelf *shelf)
{
    g_ptr_array_unref(shelf->kept);
    g_mutex_clear(&shelf->lock);
    g_free(shelf);
}

void shelf_adopt(Shelf *shelf)
{
    adopted = shelf;
}

void shelf_tidy(Shelf *shelf)
{
    int64_t now_us = g_get_monotonic_time();
    g_mutex_lock(&shelf->lock);
    for (guint i = shelf->kept->len; i-- > 0;) {
        const Kept *kept = shelf->kept->pdata[i];
        if (!kept->in_use && now_us >= kept->expires_at_us)
            g_ptr_array_remove_index_fast(shelf->kept, i);
    }
    g_mutex_unlock(&shelf->lock);
}

void shelf_interrupt(Shelf *shelf)
{
    g_mutex_lock(&shelf->lock);
    shelf->interrupted = true;
    for (guint i = 0; i < shelf->kept->len; i++)
        db_interrupt(((Kept *)shelf->kept->pdata[i])->db);
    g_mutex_unlock(&shelf->lock);
}

static Db *take_locked(Shelf *shelf, const char *url, DbOpenMode mode, GError **error)
{
    for (guint i = 0; i < shelf->kept->len; i++) {
        Kept *kept = shelf->kept->pdata[i];
        if (!kept->in_use && kept->mode == mode && g_str_equal(kept->url, url)) {
            kept->in_use = true;
            return kept->db;
        }
    }
    Db *db = db_new(url, mode, error);
    if (db == NULL)
        return NULL;
    if (shelf->interrupted)
        db_interrupt(db);
    Kept kept = {db, g_strdup(url), mode, g_get_monotonic_time() + LIFE_US, true};
    g_ptr_array_add(shelf->kept, g_memdup2(&kept, sizeof kept));
    return db;
}

Db *shelf_take(const char *url, DbOpenMode mode, GError **error)
{
    if (adopted == NULL)
        return db_new(url, mode, error);
    shelf_tidy(adopted);
    g_mutex_lock(&adopted->lock);
    Db *db = take_locked(adopted, url, mode, error);
    g_mutex_unlock(&adopted->lock);
    return db;
}

void shelf_put_back(Db *db)
{
    if (adopted == NULL) {
        db_free(db);
        return;
    }
    g_mutex_lock(&adopted->lock);
    for (guint i = 0; i < adopted->kept->len; i++) {
        Kept *kept = adopted->kept->pdata[i];
        kept->in_use &= kept->db != db;
    }
    g_mutex_unlock(&adopted->lock);
}
