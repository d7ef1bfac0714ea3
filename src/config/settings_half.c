/* The settings of half messages. */
#include "config/settings.h"

static const Setting CALLEE_SETTINGS[] = {
    ENDPOINT_SETTINGS(CalleeConfig),
    SECRET_SETTING(CalleeConfig),
    {0},
};
static const Section CALLEE = {CALLEE_SETTINGS, sizeof(CalleeConfig), finish_endpoint};

static bool finish_check(Reader *reader, const Node *node, void *target)
{
    const HalfCheckConfig *check = target;
    return (check->http != NULL) != (check->databases != NULL) ||
           reader_fail(reader, place_of(node, "database"),
                       "a check needs exactly one of \"http\" and \"database\"\n"
                       "hint: write http: {url: \"https://host/path\"}, or database: NAME");
}

static const Setting CHECK_SETTINGS[] = {
    {"http", read_section, offsetof(HalfCheckConfig, http), .section = &CALLEE,
     .doc = "The service to ask how the business transaction ended."},
    {"database", read_database_names, offsetof(HalfCheckConfig, databases),
     .doc = "In place of `http`: the database whose `outbox_decision` tells, or a list, of which each reserve call "
            "names one."},
    {0},
};
static const Section CHECK = {CHECK_SETTINGS, sizeof(HalfCheckConfig), finish_check};

static bool finish_half(Reader *reader, const Node *node, void *target)
{
    return default_database(reader, node, "database", "the one that keeps them", &((HalfConfig *)target)->database);
}

static const Setting HALF_SETTINGS[] = {
    {"database", read_database_name, offsetof(HalfConfig, database),
     .doc = "Where they are kept, and enqueued once confirmed. It may be left out when there is only one."},
    {"check_after", read_duration, offsetof(HalfConfig, policy.check_after_us), "6s", .min = MILLISECOND, .max = DAY,
     .doc = "From reserving to the first check. Each later wait is twice the last, up to ten times this."},
    {"max_checks", read_integer, offsetof(HalfConfig, policy.max_checks), "15", .min = 1, .max = 1000000,
     .doc = "Checks without a verdict after which a message stays undecided, and alerts."},
    {"checks", read_named, offsetof(HalfConfig, checks), .required = true, .min = 1, .max = 256, .section = &CHECK,
     .doc = "Ways to learn an outcome, as in `checks: {orders: {database: shop}}`. Each reserve call names one."},
    {0},
};
const Section HALF_SECTION = {HALF_SETTINGS, sizeof(HalfConfig), finish_half};
