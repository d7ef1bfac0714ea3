#include "ops/doctor.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/operate.h"
#include "core/error.h"

#define STATUS_WIDTH 11

static const char *status_label(const Result *object)
{
    static const char *const LABELS[][2] = {{"pass", "pass"}, {"warn", "WARN"}, {"fail", "FAIL"}};
    for (size_t i = 0; i < G_N_ELEMENTS(LABELS); i++) {
        if (g_str_equal(result_get_text(object, "status"), LABELS[i][0]))
            return LABELS[i][1];
    }
    return "not checked";
}

/* Evidence and fixes come as single clean lines, and the rest are names. */
static void print_finding(const Result *finding)
{
    printf("  %-*s  %s", STATUS_WIDTH, status_label(finding), result_get_text(finding, "check"));
    static const char *const PLACES[][2] = {{"subject", " "}, {"database", ", database "}, {"route", ", route "}};
    for (size_t i = 0; i < G_N_ELEMENTS(PLACES); i++) {
        if (result_get_text(finding, PLACES[i][0]) != NULL)
            printf("%s%s", PLACES[i][1], result_get_text(finding, PLACES[i][0]));
    }
    printf(": %s\n", result_get_text(finding, "evidence"));
    if (result_get_text(finding, "fix") != NULL)
        printf("  %*s  fix: %s\n", STATUS_WIDTH, "", result_get_text(finding, "fix"));
}

static int64_t count_of(const Result *report, const char *status)
{
    return json_object_get_int64(json_object_object_get(json_object_object_get(report, "counts"), status));
}

static void print_checklist(const Result *report)
{
    const Result *group = NULL;
    for (size_t i = 0; (group = operate_item(report, "groups", i)) != NULL; i++) {
        const Result *line = json_object_object_get(group, "line");
        if (line != NULL)
            printf("%d. ", json_object_get_int(line));
        puts(result_get_text(group, "title"));
        const Result *finding = NULL;
        for (size_t j = 0; (finding = operate_item(report, "findings", j)) != NULL; j++) {
            if (g_str_equal(result_get_text(finding, "group"), result_get_text(group, "group")))
                print_finding(finding);
        }
        putchar('\n');
    }
    printf("%" PRId64 " passed, %" PRId64 " warned, %" PRId64 " failed, %" PRId64 " not checked\n",
           count_of(report, "pass"), count_of(report, "warn"), count_of(report, "fail"),
           count_of(report, "not_checked"));
}

static bool doctor(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = invocation_config(invocation, error);
    if (config == NULL)
        return false;
    DoctorRequest request = {invocation_has(invocation, "strict"), invocation_has(invocation, "test-alert"),
                             invocation_values(invocation, "probe"), invocation_value(invocation, "topic"),
                             invocation_value(invocation, "payload")};
    g_autoptr(Result) report = doctor_report(config, &request, error);
    if (report == NULL)
        return false;
    if (invocation_has(invocation, "json"))
        print_json(report);
    else
        print_checklist(report);
    fflush(stdout);
    return json_object_get_boolean(json_object_object_get(report, "ok")) ||
           outbox_fail(error, OUTBOX_ERROR_FAILED, "the checklist is not met");
}

static const Option OPTIONS[] = {
    {"strict", NULL, "Fail on a warning too."},
    {"test-alert", NULL, "Send a test alert to every channel."},
    {"probe", "ROUTE", "Send this HTTP route's consumer a test message twice.", .repeats = true},
    {"topic", "TOPIC", "The test message's topic; outboxd.probe by default."},
    {"payload", "TEXT", "Its payload; {\"outboxd_probe\":true} by default."},
    JSON_OPTION,
    {0},
};

static const char *const EXAMPLES[] = {
    "outboxd doctor",
    "outboxd doctor --test-alert --probe sms --json",
    NULL,
};

const Command DOCTOR_COMMAND = {
    .name = "doctor",
    .summary = "Check the config and its live databases against the release checklist.",
    .description =
        "Each finding has its evidence and its fix. What cannot be seen is reported as not checked, never as\n"
        "passed. The exit status is 1 if a check fails. It changes nothing, and sends only what you ask for.",
    .options = OPTIONS,
    .examples = EXAMPLES,
    .run = doctor,
};
