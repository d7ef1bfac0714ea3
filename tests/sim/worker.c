#include "worker.h"

#include <ucontext.h>

#include "db/driver.h"
#include "process.h"
#include "producer.h"

#define STACK_BYTES (256 * KIB)

struct Worker {
    Database *database;
    Process *process;
    int64_t timeout_us;
    WorkerDone done;
    void *data;
    DbDriver driver;
    Db *db;

    WorkerRun run;
    void *task;
    bool ended;
    bool has_turn; /* it has waited since it last used the database */
    bool in_transaction;
    bool interrupted;
    int64_t owed_us; /* what its calls have taken, and it has yet to wait */

    Timer timer;
    ucontext_t context;
    ucontext_t caller;
    char *stack;
};

static Worker *running; /* makecontext cannot pass a pointer */

static void work(void)
{
    for (Worker *worker = running;;) {
        worker->run(worker->task, worker->db);
        REQUIRE(!worker->in_transaction, "G5: a job ended with its transaction open");
        worker->ended = true;
        swapcontext(&worker->context, &worker->caller);
    }
}

static void resume(Worker *worker)
{
    running = worker;
    worker->has_turn = true;
    swapcontext(&worker->caller, &worker->context);
    running = NULL;
}

static void wait_for_network(Worker *worker)
{
    int64_t delay_us = worker->owed_us + between(50, world.scenario.statement_us);
    if (!world.scenario.calm && !world.healing && chance(0.003))
        delay_us += between(0, MIN(worker->timeout_us, chance(0.2) ? 5 * SECOND : 300 * MILLISECOND));
    worker->owed_us = 0;
    timer_set_in(&worker->timer, delay_us);
}

static void wake(void *data)
{
    Worker *worker = data;
    if (worker->process != NULL && process_defer(worker->process, &worker->timer))
        return;
    if (worker->ended) {
        worker->done(worker, g_steal_pointer(&worker->task), worker->data);
        return;
    }
    resume(worker);
    wait_for_network(worker);
}

static void take_turn(Worker *worker)
{
    if (!worker->has_turn && !worker->in_transaction && !worker->interrupted)
        swapcontext(&worker->context, &worker->caller);
    worker->has_turn = false;
}

void g_usleep(gulong microseconds)
{
    Worker *worker = running;
    REQUIRE(!worker->in_transaction, "G5: a transaction sleeps");
    worker->owed_us += (int64_t)microseconds;
    worker->has_turn = false;
    take_turn(worker);
    worker->has_turn = true;
}

Db *worker_running_db(void)
{
    return running->db;
}

static bool fail(Worker *worker, DbError code, const char *what, GError **error)
{
    if (!worker->interrupted)
        trace("%s: %s", process_name(worker->process), what);
    if (code == DB_ERROR_UNAVAILABLE && chance(0.1))
        worker->owed_us += MIN(worker->timeout_us, 4 * SECOND);
    return db_fail(error, code, what, NULL);
}

static bool is_reachable(Worker *worker, GError **error)
{
    bool cut_off = worker->process != NULL && world_now() < worker->process->cut_off_until_us;
    if (worker->interrupted || cut_off || world_now() < worker->database->down_until_us)
        return fail(worker, DB_ERROR_UNAVAILABLE, "no connection", error);
    return true;
}

static bool is_flaky(const Worker *worker, double probability)
{
    return world_now() < worker->database->flaky_until_us && chance(probability);
}

static bool reaches_server(Worker *worker, GError **error)
{
    take_turn(worker);
    if (!is_reachable(worker, error))
        return false;
    if (--worker->database->statements_to_failure != 0 && !is_flaky(worker, 0.04))
        return true;
    DbError code = (DbError)ONE_OF(DB_ERROR_UNAVAILABLE, DB_ERROR_UNAVAILABLE, DB_ERROR_CONFLICT, DB_ERROR_FAILED);
    return fail(worker, code, "a statement fails", error);
}

static bool committed(Worker *worker, GError **error)
{
    bool wrote = worker->database->writes->len > 0;
    database_committed(worker->database, worker->process);
    return !wrote || !is_flaky(worker, 0.25) || fail(worker, DB_ERROR_UNAVAILABLE, "a commit's answer is lost", error);
}

static Worker *worker_of(const Db *db)
{
    return *(Worker **)db->state;
}

static bool faulty_run(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    Worker *worker = worker_of(db);
    Database *database = worker->database;
    if (!reaches_server(worker, error))
        return false;
    if (statement->read_uncommitted)
        producer_show_uncommitted(database);
    g_autoptr(GError) failure = NULL;
    REQUIRE(DB_SQLITE_DRIVER.run(database->db, statement, rows, &failure), "SQL: %s: %.200s", failure->message,
            statement->sql);
    if (statement->read_uncommitted)
        database_roll_back(database);
    return worker->in_transaction || committed(worker, error);
}

static bool faulty_begin(Db *db, GError **error)
{
    Worker *worker = worker_of(db);
    worker->in_transaction = reaches_server(worker, error) && DB_SQLITE_DRIVER.begin(worker->database->db, error);
    return worker->in_transaction;
}

static bool faulty_commit(Db *db, GError **error)
{
    Worker *worker = worker_of(db);
    if (!reaches_server(worker, error))
        return false;
    if (is_flaky(worker, 0.1))
        return fail(worker, DB_ERROR_UNAVAILABLE, "a commit is lost", error);
    worker->in_transaction = false;
    return DB_SQLITE_DRIVER.commit(worker->database->db, error) && committed(worker, error);
}

static void faulty_disconnect(Db *db)
{
    Worker *worker = worker_of(db);
    if (worker->in_transaction)
        database_roll_back(worker->database);
    worker->in_transaction = false;
}

static bool faulty_rollback(Db *db)
{
    faulty_disconnect(db);
    return true;
}

static bool faulty_connect(Db *db, GError **error)
{
    return is_reachable(worker_of(db), error);
}

static bool faulty_is_alive(Db *db)
{
    return !is_flaky(worker_of(db), 0.01);
}

static void faulty_release(G_GNUC_UNUSED Db *db)
{
}

static Db *open_faulty(Worker *worker)
{
    worker->driver = (DbDriver){
        .traits = DB_SQLITE_DRIVER.traits,
        .release = faulty_release,
        .connect = faulty_connect,
        .disconnect = faulty_disconnect,
        .is_alive = faulty_is_alive,
        .begin = faulty_begin,
        .run = faulty_run,
        .commit = faulty_commit,
        .rollback = faulty_rollback,
    };
    worker->driver.traits.single_writer = !world.scenario.late_commits;
    Db *db = g_new(Db, 1);
    *db = (Db){&worker->driver, g_memdup2(&worker, sizeof worker), .timeout_us = DAY, .interrupt_fd = -1};
    return db;
}

Worker *worker_new(Database *database, Process *process, int64_t timeout_us, WorkerDone done, void *data)
{
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){database, process, timeout_us, done, data, .timer = world_timer(wake, worker)};
    worker->db = open_faulty(worker);
    worker->stack = g_malloc(STACK_BYTES);
    getcontext(&worker->context);
    worker->context.uc_stack = (stack_t){.ss_sp = worker->stack, .ss_size = STACK_BYTES};
    makecontext(&worker->context, work, 0);
    return worker;
}

void worker_free(Worker *worker)
{
    g_assert(worker_is_idle(worker));
    db_free(worker->db);
    g_free(worker->stack);
    g_free(worker);
}

bool worker_is_idle(const Worker *worker)
{
    return worker->task == NULL;
}

void worker_start(Worker *worker, WorkerRun run, void *task)
{
    worker->run = run;
    worker->task = task;
    worker->ended = false;
    wait_for_network(worker);
}

void *worker_interrupt(Worker *worker)
{
    worker->interrupted = true;
    timer_cancel(&worker->timer);
    if (worker->task != NULL && !worker->ended)
        resume(worker);
    return g_steal_pointer(&worker->task);
}
