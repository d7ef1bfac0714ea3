/* A run's three writes to the log. Runs share statements and commits. */
#include <string.h>

#include "core/error.h"
#include "store/schema.h"
#include "txn/run.h"

/* Runs whose writes go in one statement. */
typedef struct {
    Run *runs[TXN_BATCH_ROWS];
    const TxnRecord *records[TXN_BATCH_ROWS];
    size_t count;
} Batch;

static void batch_add(Batch *batch, Run *run)
{
    batch->runs[batch->count] = run;
    batch->records[batch->count++] = run->record;
}

/* Usually every row was changed, and nothing needs to be read. */
static bool read_back(Db *db, const Batch *batch, int64_t changed, GError **error)
{
    bool all = changed == (int64_t)batch->count;
    g_autoptr(GPtrArray) logged = changed >= 0 && !all ? txn_log_read(db, batch->records, batch->count, error) : NULL;
    for (size_t i = 0; i < batch->count; i++) {
        Run *run = batch->runs[i];
        run->had_its_way = all;
        g_clear_pointer(&run->found, txn_record_free);
        for (guint row = 0; logged != NULL && row < logged->len; row++) {
            if (g_str_equal(((TxnRecord *)logged->pdata[row])->id, run->record->id))
                run->found = txn_record_copy(logged->pdata[row]);
        }
    }
    return all || logged != NULL;
}

static bool insert_batch(Db *db, const Batch *batch, GError **error)
{
    Coordinator *coordinator = batch->runs[0]->coordinator;
    if (coordinator->installation_connection != db_connection_count(db)) {
        if (!schema_check(db, &coordinator->installation, error))
            return false;
        coordinator->installation_connection = db_connection_count(db);
    }
    for (size_t i = 0; i < batch->count; i++)
        batch->runs[i]->installation = coordinator->installation;
    return read_back(db, batch, txn_log_insert(db, batch->records, batch->count, error), error);
}

static bool commit_batch(Db *db, const Batch *batch, GError **error)
{
    return read_back(db, batch, txn_log_decide(db, batch->records, batch->count, TXN_COMMITTED, NULL, error), error);
}

static bool abort_one(Db *db, Run *run, GError **error)
{
    Batch one = {{run}, {run->record}, 1};
    return read_back(db, &one, txn_log_decide(db, one.records, 1, TXN_ABORTED, run->record->reason, error), error);
}

static bool finish_batch(Db *db, const Batch *batch, GError **error)
{
    return txn_log_finish(db, batch->records, batch->count, error) >= 0;
}

static bool postpone_one(Db *db, Run *run, GError **error)
{
    const TxnRecord *record = run->record;
    return txn_log_postpone(db, record, twophase_pause_us(record->read_at_us - record->created_at_us), false, error) >=
           0;
}

static bool apply(Db *db, Write **writes, size_t count, GError **error)
{
    TwoPhaseAction action = ((Run *)writes[0])->written.action;
    bool (*write_batch)(Db *, const Batch *, GError **) = action == TWOPHASE_LOG      ? insert_batch
                                                          : action == TWOPHASE_DECIDE ? commit_batch
                                                                                      : finish_batch;
    Batch batch = {0};
    for (size_t i = 0; i < count; i++) {
        Run *run = (Run *)writes[i];
        bool written = true;
        if (action == TWOPHASE_DECIDE && run->written.state == TXN_ABORTED)
            written = abort_one(db, run, error);
        else if (action == TWOPHASE_CLOSE && !run->written.finished)
            written = postpone_one(db, run, error);
        else
            batch_add(&batch, run);
        if (written && batch.count > 0 && (batch.count == TXN_BATCH_ROWS || i == count - 1)) {
            written = write_batch(db, &batch, error);
            batch.count = 0;
        }
        if (!written)
            return false;
    }
    return true;
}

static void take_outcome(Run *run, const TxnRecord *found)
{
    run->record->state = found->state;
    g_free(run->record->reason);
    run->record->reason = g_strdup(found->reason);
}

static void report_insert(Run *run, const TxnRecord *found, bool had_its_way)
{
    if (had_its_way || (found != NULL && found->attempt == run->record->attempt)) {
        twophase_logged(&run->machine);
    } else if (found == NULL) {
        twophase_turned_away(&run->machine);
    } else if (memcmp(found->request_hash, run->record->request_hash, TXN_HASH_BYTES) != 0) {
        outbox_fail(&run->failure, OUTBOX_ERROR_STALE,
                    "this id has been used with another name or other params\nhint: give each transaction its own id");
        twophase_turned_away(&run->machine);
    } else {
        take_outcome(run, found);
        run->record->finished_at_us = found->finished_at_us;
        twophase_repeated(&run->machine, found->state);
    }
}

static void report_decision(Run *run, const TxnRecord *found, bool had_its_way)
{
    if (had_its_way)
        run->record->state = run->written.state;
    else if (found != NULL && found->attempt == run->record->attempt)
        take_outcome(run, found);
    twophase_decided(&run->machine, run->record->state);
}

static void report_close(Run *run)
{
    const TxnRecord *record = run->record;
    if (run->plan == NULL && run->written.finished)
        g_message("transaction %s: recovered as %s", record->id, txn_state_name(record->state));
    else if (run->plan != NULL && !run->written.finished && record->last_error != NULL)
        g_warning("transaction %s: %s, and left to recovery: %s", record->id, txn_state_name(record->state),
                  record->last_error);
    twophase_closed(&run->machine);
}

/* What a transaction found counts only if it is known to have committed. */
static void report(Run *run, const GError *error)
{
    g_clear_error(&run->failure);
    run->failure = error != NULL ? g_error_copy(error) : NULL;
    const TxnRecord *found = error == NULL ? run->found : NULL;
    if (run->written.action == TWOPHASE_LOG)
        report_insert(run, found, error == NULL && run->had_its_way);
    else if (run->written.action == TWOPHASE_DECIDE)
        report_decision(run, found, error == NULL && run->had_its_way);
    else
        report_close(run);
}

static void done(Write *write, const GError *error)
{
    Run *run = (Run *)write;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->coordinator->lock);
    report(run, error);
    run_advance(run);
}

void run_write(Run *run, TwoPhaseStep step)
{
    static const WriteKind KINDS[] = {
        [TWOPHASE_LOG] = {apply, done}, [TWOPHASE_DECIDE] = {apply, done}, [TWOPHASE_CLOSE] = {apply, done}};
    run->write = (Write){&KINDS[step.action], .rows = 1};
    run->written = step;
    Committer *committer = run->coordinator->committer;
    g_autoptr(GError) error = NULL;
    if (committer == NULL)
        outbox_fail(&error, OUTBOX_ERROR_BUSY, "the coordinator is stopping");
    if (committer == NULL || !committer_submit(committer, &run->write, &error))
        report(run, error);
}
