/* The checks that belong to no red line. */
#include <unistd.h>

#include "ops/databases.h"
#include "ops/doctor/sightings.h"
#include "store/inventory.h"
#include "store/schema.h"

#define RELAY_ROLE "outbox_relay"
#define IF_OURS "if it is outboxd's, see `outboxd transaction list`; else "

static bool check_version(Exam *exam, G_GNUC_UNUSED GError **error)
{
    int64_t installation = 0;
    g_autoptr(GError) failure = NULL;
    if (!databases_reach(exam->db, &installation, &failure))
        return exam_find_error(exam, VERDICT_FAIL, "check the URL, and that the server is up", failure);
    return exam_pass(exam, "the schema has version %d, as this outboxd needs", SCHEMA_VERSION);
}

static bool check_tables(Exam *exam, GError **error)
{
    g_autoptr(Shortfall) tables = inventory_tables(exam->db, error);
    if (tables == NULL)
        return false;
    g_autofree char *names = exam_list(tables->missing);
    if (tables->missing->len > 0)
        return exam_find(exam, VERDICT_FAIL, "restore them, or make them as `outboxd init --print` does",
                         "the account finds no %s", names);
    return exam_pass(exam, "all %zu tables are there", tables->expected);
}

static bool check_file_rights(Exam *exam, Verdict if_lacking, GError **error)
{
    g_autofree char *file = server_file(exam->db, error);
    if (file == NULL)
        return false;
    g_autofree char *directory = g_path_get_dirname(file);
    const char *closed = eaccess(file, W_OK) != 0 ? file : directory;
    if (eaccess(closed, W_OK) != 0)
        return exam_find(exam, if_lacking, "let the relay's user write to the file and to its directory",
                         "this user cannot write to %s", closed);
    return exam_pass(exam, "this user can write to the file and to its directory");
}

static bool check_rights(Exam *exam, GError **error)
{
    /* An account that is given with --db need not be the relay's. */
    Verdict if_lacking = exam->config->from_urls ? VERDICT_WARN : VERDICT_FAIL;
    if (db_traits(exam->db)->dialect == DB_SQLITE)
        return check_file_rights(exam, if_lacking, error);
    g_autoptr(Shortfall) rights = inventory_rights(exam->db, RELAY_ROLE, error);
    if (rights == NULL)
        return false;
    g_autofree char *names = exam_list(rights->missing);
    if (rights->missing->len > 0)
        return exam_find(exam, if_lacking, "run what `outboxd init --grants` prints, and give the account " RELAY_ROLE,
                         "the account lacks at least %s", names);
    return exam_pass(exam, "the account has all %zu rights of " RELAY_ROLE, rights->expected);
}

#define TORN_PAGES "a power cut can tear pages on most file systems"

/* What is not known to be safe is not passed. The first safe value is the one to advise. */
static const struct {
    const char *name;
    const char *safe[5];
    Verdict verdict;
    const char *risk;
    const char *needs; /* a setting that must be ON for this one to matter */
} DURABILITY[] = {
    {"fsync", {"on"}, VERDICT_FAIL, "a power cut can lose commits and corrupt the tables"},
    {"full_page_writes", {"on"}, VERDICT_WARN, TORN_PAGES},
    {"synchronous_commit",
     {"on", "local", "remote_write", "remote_apply"},
     VERDICT_WARN,
     "a crash can lose an application's last commits, each with its message"},
    {"innodb_flush_log_at_trx_commit",
     {"1", "3"},
     VERDICT_FAIL,
     "a power cut can undo a commit whose message was delivered"},
    {"innodb_doublewrite", {"ON", "DETECT_AND_RECOVER"}, VERDICT_WARN, TORN_PAGES},
    {"sync_binlog", {"1"}, VERDICT_WARN, "after a power cut, replicas can lack commits", "log_bin"},
    {"binlog_format", {"ROW", "MIXED"}, VERDICT_FAIL, "the server refuses the relay's writes", "log_bin"},
};

static bool check_journal(Exam *exam)
{
    g_autoptr(GError) failure = NULL;
    if (!schema_check_journal(exam->db, &failure))
        return exam_judge_error(exam, "run `outboxd init`", failure);
    return exam_pass(exam, "the file is in WAL mode, and outboxd commits with synchronous = FULL; "
                           "what an application sets for itself cannot be seen");
}

static bool check_durability(Exam *exam, GError **error)
{
    if (db_traits(exam->db)->dialect == DB_SQLITE)
        return check_journal(exam);
    g_autoptr(GHashTable) settings = server_durability(exam->db, error);
    if (settings == NULL)
        return false;
    g_autoptr(GPtrArray) seen = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(DURABILITY); i++) {
        const char *name = DURABILITY[i].name;
        const char *value = g_hash_table_lookup(settings, name);
        const char *needs = DURABILITY[i].needs;
        if (value == NULL || (needs != NULL && g_strcmp0(g_hash_table_lookup(settings, needs), "ON") != 0))
            continue;
        g_ptr_array_add(seen, g_strconcat(name, " = ", value, NULL));
        g_autofree char *fix = g_strconcat("set ", name, " = ", DURABILITY[i].safe[0], " on the server", NULL);
        if (!g_strv_contains(DURABILITY[i].safe, value))
            exam_find(exam, DURABILITY[i].verdict, fix, "%s is %s, so %s", name, value, DURABILITY[i].risk);
    }
    g_autofree char *list = exam_list(seen);
    if (seen->len == 0)
        return exam_find(exam, VERDICT_NOT_CHECKED, "see the server's manual", "the server shows no such setting");
    return exam->last != VERDICT_PASS || exam_pass(exam, "%s", list);
}

static bool check_snapshots(Exam *exam, GError **error)
{
    static const Lookout OPEN = {
        server_open_transactions,
        "open",
        {"end it, with pg_terminate_backend if need be: VACUUM cannot clear what the relay has moved meanwhile",
         "end it, with KILL if need be: InnoDB cannot purge what the relay has moved meanwhile"}};
    if (db_traits(exam->db)->dialect == DB_SQLITE)
        return exam_find(exam, VERDICT_NOT_CHECKED, "watch the -wal file: it keeps growing while a snapshot stays open",
                         "SQLite does not list its readers");
    return sightings_judge(exam, &OPEN, exam->config->doctor.old_snapshot_us, error);
}

static bool check_prepared(Exam *exam, GError **error)
{
    static const Lookout PREPARED = {
        server_prepared_transactions,
        "prepared",
        {IF_OURS "learn its outcome from its coordinator, then run COMMIT PREPARED or ROLLBACK PREPARED",
         IF_OURS "find it with XA RECOVER, learn its outcome from its coordinator, then run XA COMMIT or XA ROLLBACK"}};
    if (db_traits(exam->db)->dialect == DB_SQLITE)
        return exam_pass(exam, "SQLite cannot prepare a transaction");
    return sightings_judge(exam, &PREPARED, exam->config->doctor.stale_prepared_us, error);
}

static const Check CHECKS[] = {
    {"schema_version", "The database answers, and has this version of the schema", SCOPE_GATE, check_version},
    {"tables", "Every table exists", SCOPE_DATABASE, check_tables},
    {"rights", "The account has the relay's rights", SCOPE_DATABASE, check_rights},
    {"durability", "Commits survive a power cut", SCOPE_DATABASE, check_durability},
    {"old_snapshots", "No old snapshot holds back the clean-up of rows", SCOPE_DATABASE, check_snapshots},
    {"prepared_transactions", "No prepared transaction is left over", SCOPE_DATABASE, check_prepared},
    {0},
};

const Group SERVER_GROUP = {0, "server", "The schema and the server are sound", CHECKS};
