/* /v1/transactions: callers run two-phase transactions, and operators look at them. */
#include "api/call.h"
#include "core/error.h"
#include "ops/transactions.h"
#include "txn/coordinator.h"

#define TRANSACTION_SHAPE                                                                               \
    "{'database': 'string', 'id': 'string', 'name': 'string', 'state': 'undecided|committed|aborted', " \
    "'reason': 'string?', 'finished': 'boolean', 'abandoned': 'boolean', 'participants': ['string'], "  \
    "'created_at': 'string', 'age_seconds': 'number', 'last_error': 'string?'}"

static void answer_outcome(const TxnRecord *record, bool finished, const GError *error, void *call)
{
    if (error != NULL) {
        api_fail(call, error);
        return;
    }
    g_autoptr(Result) reason = result_text(record->reason);
    api_answer_printf(call, 200, "{\"id\":\"%s\",\"name\":\"%s\",\"state\":\"%s\",\"reason\":%s,\"finished\":%s}",
                      record->id, record->name, txn_state_name(record->state),
                      json_object_to_json_string_ext(reason, JSON_C_TO_STRING_NOSLASHESCAPE),
                      finished ? "true" : "false");
}

static void run(ApiCall *call)
{
    if (api_body(call).length > TXN_MAX_REQUEST_BYTES) {
        api_refuse(call, 413, "the body of a transaction is larger than 1 MiB");
        return;
    }
    Services *services = api_services(call);
    Coordinator *coordinator = services_hold(services, &COORDINATOR_SERVICE);
    g_autoptr(GError) error = NULL;
    if (coordinator == NULL && api_config(call)->transactions == NULL)
        api_refuse(call, 404, TRANSACTIONS_OFF);
    else if (coordinator == NULL)
        api_refuse(call, 503, "the coordinator is not running");
    else if (coordinator_run(coordinator, api_text(call, "id"), api_body(call), answer_outcome, call, &error))
        g_assert(error == NULL);
    else if (error->code == OUTBOX_ERROR_BUSY)
        api_refuse(call, 429, "%s", error->message);
    else
        api_fail(call, error);
    services_let_go(services);
}

static void list(ApiCall *call)
{
    g_autoptr(GError) error = NULL;
    Result *result =
        transaction_list(api_config(call), api_number(call, "limit", TRANSACTION_LIST_DEFAULT_LIMIT), &error);
    api_conclude(call, result, error);
}

static void show(ApiCall *call)
{
    g_autoptr(GError) error = NULL;
    Result *transaction = transaction_show(api_config(call), api_text(call, "id"), &error);
    api_answer_or_fail(call, transaction, error);
}

static void resolve(ApiCall *call)
{
    g_autoptr(GError) error = NULL;
    Result *transaction =
        transaction_resolve(api_config(call), api_text(call, "id"), api_flag(call, "abandon"), &error);
    api_answer_or_fail(call, transaction, error);
}

// clang-format off
#define ID_FIELD {"id", API_TEXT, "The caller's own: 1 to 64 ASCII letters, digits, '_', '-', '.' and ':'.", .required = true}
// clang-format on

static const ApiField ID_FIELDS[] = {ID_FIELD, {0}};
static const ApiField LIST_FIELDS[] = {
    {"limit", API_COUNT, "At most this many; 100 by default.", .max = TRANSACTION_LIST_MAX_LIMIT},
    {0},
};
static const ApiField RESOLVE_FIELDS[] = {
    ID_FIELD,
    {"abandon", API_FLAG, "Stop recovery and the alert, even if a branch cannot be ended."},
    {0},
};

const ApiEndpoint TRANSACTION_ENDPOINTS[] = {
    {"PUT", "/v1/transactions/{id}", "runTransaction", "Run a two-phase transaction, or repeat its outcome.", run,
     .fields = ID_FIELDS, .body = "{'name': 'string', 'params?': 'object'}",
     .answer = "{'id': 'string', 'name': 'string', 'state': 'committed|aborted', 'reason': 'string?', "
               "'finished': 'boolean'}",
     .keeps_own_time = true},
    {"GET", "/v1/transactions", "listTransactions", "List the two-phase transactions that are not finished.", list,
     API_LANE_READ, LIST_FIELDS,
     .answer = "{'databases': [{'name': 'string', 'error': 'string?', 'unfinished?': 'integer'}], "
               "'transactions': [" TRANSACTION_SHAPE "]}"},
    {"GET", "/v1/transactions/{id}", "showTransaction", "Read what the log has of a two-phase transaction.", show,
     API_LANE_READ, ID_FIELDS, .answer = TRANSACTION_SHAPE},
    {"POST", "/v1/transactions/{id}/resolve", "resolveTransaction",
     "End a two-phase transaction now, as its log says; one that is undecided is aborted.", resolve, API_LANE_LONG,
     RESOLVE_FIELDS, .answer = TRANSACTION_SHAPE, .keeps_own_time = true},
    {0},
};
