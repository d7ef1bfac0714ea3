#include "txn/participants.h"

#include <string.h>

#include "core/error.h"
#include "core/suggest.h"

static void participant_free(void *data)
{
    Participant *participant = data;
    g_clear_pointer(&participant->callee, callee_free);
    g_ptr_array_unref(participant->programs);
    g_free(participant->label);
    g_free(participant);
}

static void plan_free(void *plan)
{
    g_free(((Plan *)plan)->labels);
    g_free(((Plan *)plan)->check_at_us);
    g_free(plan);
}

static Participant *add_participant(Participants *participants, const char *kind, const char *name)
{
    Participant *participant = g_new(Participant, 1);
    *participant = (Participant){participants->all->len, g_strconcat(kind, " ", name, NULL),
                                 .programs = g_ptr_array_new_with_free_func((GDestroyNotify)program_free)};
    g_ptr_array_add(participants->all, participant);
    return participant;
}

static Participant *find(const Participants *participants, const char *definition, const char *label)
{
    for (guint i = 0; i < participants->all->len; i++) {
        Participant *each = participants->all->pdata[i];
        if (g_str_equal(each->label, label) && (each->owner == NULL || g_str_equal(each->owner, definition)))
            return each;
    }
    return NULL;
}

static bool add_service(Participants *participants, Plan *plan, const ServiceBranchConfig *config, GError **error)
{
    /* Any part of a URL but its host may be a secret. */
    g_autoptr(GUri) uri = g_uri_parse(config->endpoint.url, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, config->endpoint.url, -1);
    g_autofree char *by_url = g_strdup_printf("%s#%.8s", uri != NULL ? g_uri_get_host(uri) : "", hash);
    Participant *service = add_participant(participants, "service", config->name != NULL ? config->name : by_url);
    service->owner = plan->name;
    plan->participants[plan->count++] = service;
    return (service->callee = callee_new(&config->endpoint, config->secrets, error)) != NULL;
}

static bool add_database(Participants *participants, Plan *plan, const BranchConfig *config, GError **error)
{
    g_autofree char *label = g_strconcat("database ", config->database, NULL);
    Participant *database = find(participants, plan->name, label);
    g_autoptr(Db) db = db_new(database->url, DB_OPEN_FOR_USERS, error);
    Program *program = db != NULL ? program_new(db_traits(db)->dialect, config->statements, error) : NULL;
    if (program == NULL) {
        g_prefix_error(error, "%s: ", label);
        return false;
    }
    g_ptr_array_add(database->programs, program);
    plan->programs[plan->count] = program;
    plan->participants[plan->count++] = database;
    plan->databases++;
    return true;
}

static int compare_branches(const void *left, const void *right)
{
    const char *a = (*(const BranchConfig *const *)left)->database;
    const char *b = (*(const BranchConfig *const *)right)->database;
    return a != NULL && b != NULL ? strcmp(a, b) : (a == NULL) - (b == NULL);
}

static bool add_plan(Participants *participants, const DefinitionConfig *definition, GError **error)
{
    Plan *plan = g_new0(Plan, 1);
    plan->name = definition->name;
    plan->check_at_us = g_new0(_Atomic int64_t, definition->branches->len);
    g_hash_table_insert(participants->plans, definition->name, plan);
    g_autoptr(GPtrArray) branches = g_ptr_array_new();
    g_ptr_array_extend(branches, definition->branches, NULL, NULL);
    g_ptr_array_sort(branches, compare_branches);
    char *labels[TWOPHASE_MAX_BRANCHES + 1] = {0};
    for (guint i = 0; i < branches->len; i++) {
        const BranchConfig *branch = branches->pdata[i];
        if (branch->http != NULL ? !add_service(participants, plan, branch->http, error)
                                 : !add_database(participants, plan, branch, error))
            return false;
        labels[i] = plan->participants[i]->label;
    }
    plan->labels = g_strjoinv("\n", labels);
    return true;
}

Participants *participants_new(const Config *config, GError **error)
{
    g_autoptr(Participants) participants = g_new(Participants, 1);
    *participants = (Participants){g_ptr_array_new_with_free_func(participant_free),
                                   g_hash_table_new_full(g_str_hash, g_str_equal, NULL, plan_free)};
    for (guint i = 0; i < config->databases->len; i++) {
        const DatabaseConfig *database = config->databases->pdata[i];
        if (!g_str_has_prefix(database->url, "sqlite:"))
            add_participant(participants, "database", database->name)->url = database->url;
    }
    for (guint i = 0; config->transactions != NULL && i < config->transactions->definitions->len; i++) {
        const DefinitionConfig *definition = config->transactions->definitions->pdata[i];
        if (!add_plan(participants, definition, error)) {
            g_prefix_error(error, "transaction %s: ", definition->name);
            return NULL;
        }
    }
    return g_steal_pointer(&participants);
}

void participants_free(Participants *participants)
{
    g_hash_table_unref(participants->plans);
    g_ptr_array_unref(participants->all);
    g_free(participants);
}

const Plan *participants_plan(const Participants *participants, const char *name, GError **error)
{
    const Plan *plan = g_hash_table_lookup(participants->plans, name);
    if (plan != NULL)
        return plan;
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(participants->plans, NULL);
    g_autofree char *hint = *names != NULL ? suggest_hint(name, names) : g_strdup("add it to transactions.define");
    outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown transaction name \"%s\"\nhint: %s", suggest_shown(name), hint);
    return NULL;
}

size_t participants_of(const Participants *participants, const TxnRecord *record,
                       const Participant *found[TWOPHASE_MAX_BRANCHES], GError **error)
{
    g_auto(GStrv) labels = g_strsplit(record->participants, "\n", TWOPHASE_MAX_BRANCHES);
    size_t count = g_strv_length(labels);
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        if ((found[i] = find(participants, record->name, labels[i])) == NULL)
            missing = labels[i];
    }
    if (missing != NULL)
        outbox_fail(error, OUTBOX_ERROR_FAILED, "%s: it is not in this config", missing);
    return count;
}
