/* The settings of two-phase transactions. */
#include "config/settings.h"
#include "config/transactions.h"
#include "core/twophase.h"

static const Setting SERVICE_SETTINGS[] = {
    ENDPOINT_SETTINGS(ServiceBranchConfig),
    SECRET_SETTING(ServiceBranchConfig),
    {"name", read_name, offsetof(ServiceBranchConfig, name),
     .doc =
         "What the log knows the service by. Without it, the URL must not change while a transaction is unfinished."},
    {0},
};
static const Section SERVICE = {SERVICE_SETTINGS, sizeof(ServiceBranchConfig), finish_endpoint};

static bool finish_branch(Reader *reader, const Node *node, void *target)
{
    const BranchConfig *branch = target;
    if ((branch->database != NULL) != (branch->statements != NULL) ||
        (branch->database != NULL) == (branch->http != NULL))
        return reader_fail(reader, node,
                           "a branch has either \"database\" and \"statements\", or \"http\"\n"
                           "hint: write {database: NAME, statements: [{run: \"UPDATE ...\"}]} or {http: {url: ...}}");
    if (branch->database != NULL && g_str_has_prefix(config_database(reader->config, branch->database)->url, "sqlite:"))
        return reader_fail(reader, place_of(node, "database"),
                           "SQLite cannot prepare a transaction, so it cannot be a participant\n"
                           "hint: it may hold the log; to change it, enqueue a message for a route with a sql sink");
    return true;
}

static const Setting BRANCH_SETTINGS[] = {
    {"database", read_database_name, offsetof(BranchConfig, database),
     .doc = "The one of `databases` that the statements run in: PostgreSQL, MySQL or MariaDB."},
    {"statements", read_sections, offsetof(BranchConfig, statements), .min = 1, .max = 100,
     .section = &STATEMENT_SECTION,
     .doc = "What to run there. The caller's `params` are the payload, and a failure aborts the transaction."},
    {"http", read_section, offsetof(BranchConfig, http), .section = &SERVICE,
     .doc = "In place of those: a service that is called to prepare, and then to commit or abort."},
    {0},
};
static const Section BRANCH = {BRANCH_SETTINGS, sizeof(BranchConfig), finish_branch};

static bool is_same_participant(const BranchConfig *a, const BranchConfig *b)
{
    if (a->http == NULL || b->http == NULL)
        return g_strcmp0(a->database, b->database) == 0;
    return g_strcmp0(a->http->name, b->http->name) == 0 &&
           (a->http->name != NULL || g_str_equal(a->http->endpoint.url, b->http->endpoint.url));
}

static bool finish_definition(Reader *reader, const Node *node, void *definition)
{
    const GPtrArray *branches = ((DefinitionConfig *)definition)->branches;
    for (guint i = 0; i < branches->len; i++) {
        for (guint earlier = 0; earlier < i; earlier++) {
            if (is_same_participant(branches->pdata[earlier], branches->pdata[i]))
                return reader_fail(reader, node_child(node_member(node, "branches"), i),
                                   "two branches have the same participant, and could wait for each other\n"
                                   "hint: put a database's statements in one branch, and give services names");
        }
    }
    return true;
}

static const Setting DEFINITION_SETTINGS[] = {
    {"branches", read_sections, offsetof(DefinitionConfig, branches), .required = true, .min = 1,
     .max = TWOPHASE_MAX_BRANCHES, .section = &BRANCH,
     .doc = "One for each participant. The list may also stand directly under the name."},
    {0},
};
static const Section DEFINITION = {DEFINITION_SETTINGS, sizeof(DefinitionConfig), finish_definition,
                                   .list_key = "branches"};

static const Setting TRANSACTIONS_SETTINGS[] = {
    {"database", read_database_name, offsetof(TransactionsConfig, database), .required = true,
     .doc = "The one of `databases` that holds the coordinator's log."},
    {"define", read_named, offsetof(TransactionsConfig, definitions), "{}", .max = 256, .section = &DEFINITION,
     .doc = "The transactions that callers may run, by name."},
    {"timeout", read_duration, offsetof(TransactionsConfig, timeout_us), "5s", .min = 500 * MILLISECOND, .max = MINUTE,
     .doc = "How long all branches may take to prepare, and so about how long a crash leaves rows locked."},
    {"connections", read_integer, offsetof(TransactionsConfig, connections), "16", .min = 1, .max = 256,
     .doc = "The most branches that an instance has open in each participant."},
    {"max_pending", read_integer, offsetof(TransactionsConfig, max_pending), "1000", .min = 1, .max = 10000,
     .doc = "The most calls that an instance has yet to answer. Further ones are refused."},
    {0},
};
const Section TRANSACTIONS_SECTION = {TRANSACTIONS_SETTINGS, sizeof(TransactionsConfig)};
