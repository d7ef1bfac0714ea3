#include "service/committer.h"

#include "core/error.h"
#include "service/latch.h"

#define TRANSACTION_ROWS 2000
#define TRANSACTION_BYTES ((size_t)2 << 20)
#define WAITING_ROWS 20000
#define WAITING_BYTES ((size_t)16 << 20)
#define LAST_EFFORT_US (5 * SECOND)

struct Committer {
    Db *db;
    GThread *thread;
    Latch ended;
    GMutex lock; /* for the rest */
    GCond changed;
    GQueue waiting;
    size_t rows;
    size_t bytes;
    bool stopping;
};

typedef struct {
    Write **writes; /* each kind together */
    size_t count;
} Group;

static bool apply_group(Db *db, void *data, GError **error)
{
    const Group *group = data;
    for (size_t first = 0, end = 0; first < group->count; first = end) {
        const WriteKind *kind = group->writes[first]->kind;
        while (end < group->count && group->writes[end]->kind == kind)
            end++;
        if (!kind->apply(db, group->writes + first, end - first, error))
            return false;
    }
    return true;
}

static bool may_blame_one_write(const GError *error)
{
    return error->domain != DB_ERROR || error->code == DB_ERROR_FAILED || error->code == DB_ERROR_UNIQUE;
}

/* A group that fails is halved, so that a bad write fails alone. */
static void commit_writes(Db *db, Write **writes, size_t count)
{
    for (size_t first = 0, size = count; first < count;) {
        Group group = {writes + first, MIN(size, count - first)};
        g_autoptr(GError) error = NULL;
        if (!db_transact(db, apply_group, &group, &error) && group.count > 1 && may_blame_one_write(error)) {
            size = group.count / 2;
            continue;
        }
        for (size_t i = 0; i < group.count; i++)
            group.writes[i]->kind->done(group.writes[i], error);
        first += group.count;
        size = MIN(2 * size, count);
    }
}

/* Every instance takes the kinds in one order, and so their locks. */
static int compare_kinds(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)(*(Write *const *)left)->kind;
    uintptr_t b = (uintptr_t)(*(Write *const *)right)->kind;
    return (a > b) - (a < b);
}

/* False once it has stopped. */
static bool take_writes(Committer *committer, GPtrArray *writes)
{
    g_mutex_lock(&committer->lock);
    while (committer->waiting.length == 0 && !committer->stopping)
        g_cond_wait(&committer->changed, &committer->lock);
    size_t rows = 0;
    size_t bytes = 0;
    while (committer->waiting.length > 0 && rows < TRANSACTION_ROWS && bytes < TRANSACTION_BYTES) {
        Write *write = g_queue_pop_head(&committer->waiting);
        rows += write->rows;
        bytes += write->bytes;
        g_ptr_array_add(writes, write);
    }
    committer->rows -= rows;
    committer->bytes -= bytes;
    g_mutex_unlock(&committer->lock);
    return writes->len > 0;
}

static void *work(void *data)
{
    Committer *committer = data;
    g_autoptr(GPtrArray) writes = g_ptr_array_new();
    for (; take_writes(committer, writes); g_ptr_array_set_size(writes, 0)) {
        g_ptr_array_sort(writes, compare_kinds); /* stable */
        commit_writes(committer->db, (Write **)writes->pdata, writes->len);
    }
    latch_release(&committer->ended);
    return NULL;
}

Committer *committer_new(const char *url, GError **error)
{
    Db *db = db_new(url, DB_OPEN_EXISTING, error);
    if (db == NULL)
        return NULL;
    db_keep_session(db);
    Committer *committer = g_new0(Committer, 1);
    committer->db = db;
    latch_hold(&committer->ended);
    committer->thread = g_thread_new("committer", work, committer);
    return committer;
}

bool committer_submit(Committer *committer, Write *write, GError **error)
{
    g_mutex_lock(&committer->lock);
    bool has_room = committer->rows < WAITING_ROWS && committer->bytes < WAITING_BYTES;
    if (has_room) {
        committer->rows += write->rows;
        committer->bytes += write->bytes;
        g_queue_push_tail(&committer->waiting, write);
        /* A broadcast is a system call even if nobody waits. */
        if (committer->waiting.length == 1)
            g_cond_broadcast(&committer->changed);
    }
    g_mutex_unlock(&committer->lock);
    return has_room || outbox_fail(error, OUTBOX_ERROR_BUSY, "too many writes are waiting for the database");
}

void committer_free(Committer *committer)
{
    g_mutex_lock(&committer->lock);
    committer->stopping = true;
    g_cond_broadcast(&committer->changed);
    g_mutex_unlock(&committer->lock);
    latch_await(&committer->ended, g_get_monotonic_time() + LAST_EFFORT_US);
    db_interrupt(committer->db);
    g_thread_join(committer->thread);
    db_free(committer->db);
    latch_clear(&committer->ended);
    g_cond_clear(&committer->changed);
    g_mutex_clear(&committer->lock);
    g_free(committer);
}
