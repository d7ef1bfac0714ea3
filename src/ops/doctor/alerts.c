/* Red line 6. */
#include "alert/channel.h"
#include "ops/doctor/exam.h"
#include "store/lease.h"

#define CHANNEL_FIX "check the channel's URL and secret, and that this host can reach it"

static bool check_channels(Exam *exam, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < exam->config->channels->len; i++)
        g_ptr_array_add(names, ((ChannelConfig *)exam->config->channels->pdata[i])->name);
    g_autofree char *list = exam_list(names);
    if (names->len > 0)
        return exam_pass(exam, "alerts go to %s", list);
    return exam_find(exam, VERDICT_FAIL, "add one, as in alerts: {oncall: {webhook: {url: ...}}}",
                     "the config has no channel, so alerts are only logged");
}

typedef struct {
    const ChannelConfig *config;
    Notice *notice;
    GThread *thread;
    char *error; /* NULL once it is acknowledged */
} Trial;

static void *send_test(void *data)
{
    Trial *trial = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Channel) channel = channel_open(trial->config, &error);
    trial->error = channel != NULL ? channel_send(channel, &trial->notice, 1).error : g_strdup(error->message);
    return NULL;
}

static bool check_test_alert(Exam *exam, G_GNUC_UNUSED GError **error)
{
    const GPtrArray *channels = exam->config->channels;
    if (!exam->request->test_alert || channels->len == 0)
        return exam_find(exam, VERDICT_NOT_CHECKED, "with a channel in the config, run `outboxd doctor --test-alert`",
                         "no test alert was sent");
    int64_t now_us = g_get_real_time();
    Alert alert = {.kind = ALERT_TEST, .route = "", .cause = "", .state = {true, now_us, now_us}};
    g_autoptr(Notice) notice = notice_new(((DatabaseConfig *)exam->config->databases->pdata[0])->name, &alert, 0);
    g_autofree Trial *trials = g_new0(Trial, channels->len);
    for (guint i = 0; i < channels->len; i++) {
        trials[i] = (Trial){channels->pdata[i], notice};
        trials[i].thread = g_thread_new("test-alert", send_test, &trials[i]);
    }
    for (guint i = 0; i < channels->len; i++) {
        g_thread_join(trials[i].thread);
        g_autofree char *failure = trials[i].error;
        exam->subject = trials[i].config->name;
        if (failure != NULL)
            exam_find(exam, VERDICT_FAIL, CHANNEL_FIX, "the test alert was not acknowledged: %s", failure);
        else
            exam_pass(exam, "the channel acknowledged a test alert; see that it reached a person");
    }
    return true;
}

static bool check_unsent(Exam *exam, GError **error)
{
    int64_t now_us = 0;
    if (!lease_clock(exam->db, &now_us, error))
        return false;
    g_autofree char *limit = exam_duration(exam->config->doctor.unsent_alert_us);
    for (guint i = 0; i < exam->config->channels->len; i++) {
        exam->subject = ((ChannelConfig *)exam->config->channels->pdata[i])->name;
        g_autoptr(GPtrArray) notices = notices_load(exam->db, exam->database->name, exam->subject, error);
        if (notices == NULL)
            return false;
        int64_t waited_us = notices->len > 0 ? now_us - ((Notice *)notices->pdata[0])->told_at_us : 0;
        g_autofree char *waited = exam_duration(MAX(waited_us, 0));
        if (waited_us >= exam->config->doctor.unsent_alert_us)
            exam_find(exam, VERDICT_FAIL, CHANNEL_FIX "; a relay's log has the error",
                      "the oldest alert that the channel has not acknowledged was raised %s ago", waited);
        else
            exam_pass(exam, "no alert has waited for %s", limit);
    }
    return true;
}

static const Check CHECKS[] = {
    {"alert_channel", "An alert channel is set", SCOPE_CONFIG, check_channels},
    {"test_alert", "A test alert gets through", SCOPE_CONFIG, check_test_alert},
    {"unsent_alerts", "No alert is stuck", SCOPE_DATABASE, check_unsent},
    {0},
};

const Group ALERTS_GROUP = {6, "alerts", "An alert channel is set, and works", CHECKS};
