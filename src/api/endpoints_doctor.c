/* The release checklist. A check that fails is a finding, so the status is 200 either way. */
#include "api/call.h"
#include "ops/doctor.h"

static void answer(ApiCall *call, const DoctorRequest *request)
{
    g_autoptr(GError) error = NULL;
    Result *report = doctor_report(api_config(call), request, &error);
    api_answer_or_fail(call, report, error);
}

static void look(ApiCall *call)
{
    answer(call, &(DoctorRequest){api_flag(call, "strict")});
}

static void look_and_send(ApiCall *call)
{
    answer(call, &(DoctorRequest){api_flag(call, "strict"), api_flag(call, "test_alert"), api_texts(call, "probe"),
                                  api_text(call, "topic"), api_text(call, "payload")});
}

// clang-format off
#define STRICT_FIELD {"strict", API_FLAG, "Let a warning make `ok` false."}
// clang-format on

static const ApiField LOOK_FIELDS[] = {STRICT_FIELD, {0}};
static const ApiField SEND_FIELDS[] = {
    STRICT_FIELD,
    {"test_alert", API_FLAG, "Send a test alert to every channel."},
    {"probe", API_TEXTS, "HTTP routes whose consumers get a test message twice."},
    {"topic", API_TEXT, "The test message's topic."},
    {"payload", API_TEXT, "Its payload."},
    {0},
};

#define HEADING "'line': 'integer?', 'group': 'string', 'title': 'string', 'status': 'pass|warn|fail|not_checked'"
#define REPORT                                                                                             \
    "{'ok': 'boolean', 'counts': {'pass': 'integer', 'warn': 'integer', 'fail': 'integer',"                \
    " 'not_checked': 'integer'}, 'groups': [{" HEADING "}], 'findings': [{" HEADING ", 'check': 'string'," \
    " 'database': 'string?', 'route': 'string?', 'subject': 'string?', 'evidence': 'string', 'fix': 'string?'}]}"

const ApiEndpoint DOCTOR_ENDPOINTS[] = {
    {"GET", "/v1/doctor", "getDoctor", "Check the config and its databases against the release checklist.", look,
     API_LANE_READ, LOOK_FIELDS, .answer = REPORT},
    {"POST", "/v1/doctor", "runDoctor", "The same, with a test alert or with probes.", look_and_send, API_LANE_LONG,
     SEND_FIELDS, .answer = REPORT, .keeps_own_time = true},
    {0},
};
