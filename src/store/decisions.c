#include "store/decisions.h"

#include "core/error.h"
#include "store/id_list.h"

static const DbQuery READ = {"SELECT id, outcome FROM outbox_decision WHERE id $1"};
static const DbQuery SHUT_OUT = {"INSERT INTO outbox_decision (id, outcome) VALUES ($1, 'rollback')"};

/* MySQL's constraint lets trailing spaces pass. */
static HalfState outcome_named(const char *name)
{
    return g_str_has_prefix(name, "commit") ? HALF_CONFIRMED : HALF_CANCELLED;
}

bool decisions_read(Db *db, const GPtrArray *ids, HalfState *outcomes, GError **error)
{
    g_autoptr(DbRows) rows = id_list_run(db, &READ, ids, NULL, error);
    for (guint i = 0; i < ids->len; i++) {
        outcomes[i] = HALF_ABSENT;
        for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++) {
            if (g_str_equal(db_rows_text(rows, row, 0), ids->pdata[i]))
                outcomes[i] = outcome_named(db_rows_text(rows, row, 1));
        }
    }
    return rows != NULL;
}

static bool shut_out(Db *db, const char *id, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (db_change(db, &SHUT_OUT, DB_ARGS(db_text(id)), &failure) >= 0 ||
        g_error_matches(failure, DB_ERROR, DB_ERROR_UNIQUE))
        return true;
    if (g_error_matches(failure, DB_ERROR, DB_ERROR_CONFLICT))
        return outbox_fail(error, OUTBOX_ERROR_BUSY, "the business transaction is still running");
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool decisions_settle(Db *db, const char *id, int64_t age_us, int64_t kept_us, HalfState *outcome, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_ptr_array_add(ids, (char *)id);
    /* The age was read a while ago, and on another clock than the one that retention goes by. */
    bool may_be_deleted = age_us >= kept_us / 2;
    if ((!may_be_deleted && !shut_out(db, id, error)) || !decisions_read(db, ids, outcome, error))
        return false;
    return *outcome != HALF_ABSENT ||
           outbox_fail(error, OUTBOX_ERROR_FAILED,
                       "it has no decision row, but retention.decision may have deleted one");
}
