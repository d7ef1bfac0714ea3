#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "alert/alerting.h"
#include "alert/reconciler.h"
#include "api/service.h"
#include "core/error.h"
#include "daemon/logging.h"
#include "daemon/pool.h"
#include "daemon/vetting.h"
#include "feed/feeds.h"
#include "metrics/monitor.h"
#include "service/services.h"
#include "txn/coordinator.h"
#include "txn/half_service.h"

static const ServiceType *const SERVICE_TYPES[] = {
    &MONITOR_SERVICE,
    &RECONCILE_SERVICE,
    &FEEDS_SERVICE,
    &HALF_SERVICE,
    &COORDINATOR_SERVICE,
    &API_COMMIT_SERVICE,
    &API_SERVICE, /* last, since it hands calls to the others */
    NULL,
};

/* A drain ends by itself, so it takes in no new work. */
static const ServiceType *const DRAIN_TYPES[] = {NULL};

/* Apart from the rest, so that no slow close holds them back, and they last until the relay has stopped. */
static const ServiceType *const ALERT_TYPES[] = {&ALERT_SERVICE, NULL};

typedef struct {
    const DaemonOptions *options;
    Mailbox *mailbox;
    Senders *senders;
    Meter *meter;
    GPtrArray *pools;
    Relay *relay;
    Services *alerts;
    Services *services;
    Config *config;
    Vetting *vetting;  /* of a reload that is under way */
    bool reload_again; /* a later SIGHUP has overtaken that one */
    int signals;
    bool stop_was_asked;
} Daemon;

static int64_t host_now(G_GNUC_UNUSED void *data)
{
    return g_get_monotonic_time();
}

static uint32_t host_random(G_GNUC_UNUSED void *data)
{
    return g_random_int();
}

static Pool *host_open_pool(void *data, const DatabaseConfig *database, GError **error)
{
    Daemon *daemon = data;
    Pool *pool = pool_new(database->url, daemon->mailbox, error);
    if (pool != NULL)
        g_ptr_array_add(daemon->pools, pool);
    return pool;
}

static void host_close_pool(void *data, Pool *pool)
{
    g_ptr_array_remove(((Daemon *)data)->pools, pool);
    pool_free(pool);
}

static void host_submit(G_GNUC_UNUSED void *data, Pool *pool, Lane lane, Job *job)
{
    pool_submit(pool, lane, job);
}

static Sink *host_open_sink(void *data, Config *config, const RouteConfig *route, GError **error)
{
    Daemon *daemon = data;
    Sink *sink = sink_open(daemon->senders, config, route, error);
    if (sink != NULL)
        meter_sink_opened(daemon->meter, sink, route->name);
    return sink;
}

static void host_close_sink(void *data, Sink *sink)
{
    meter_sink_closed(((Daemon *)data)->meter, sink);
    sink_close(sink);
}

static void host_send(void *data, Sink *sink, Delivery *delivery)
{
    meter_sent(((Daemon *)data)->meter, sink, delivery);
    sink_send(sink, delivery);
}

/* On failure nothing has changed. */
static bool configure(Daemon *daemon, Config *config, GError **error)
{
    g_autoptr(ServiceSet) alerts = services_open(daemon->alerts, config, error);
    g_autoptr(ServiceSet) set = alerts != NULL ? services_open(daemon->services, config, error) : NULL;
    if (set == NULL || !relay_configure(daemon->relay, config, error))
        return false;
    services_switch(daemon->services, g_steal_pointer(&set));
    services_switch(daemon->alerts, g_steal_pointer(&alerts));
    g_clear_pointer(&daemon->config, config_unref);
    daemon->config = config_ref(config);
    logging_set_format(config->log_format);
    return true;
}

static void keep_config(const GError *error)
{
    g_warning("keeping the old config: %s", error->message);
}

static void start_reload(Daemon *daemon)
{
    const char *path = daemon->options->config_path;
    if (path == NULL || relay_is_stopping(daemon->relay))
        return;
    daemon->reload_again = daemon->vetting != NULL;
    if (daemon->vetting != NULL) {
        vetting_interrupt(daemon->vetting);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_load(path, &error);
    if (config == NULL || (daemon->vetting = vetting_start(daemon->config, config, &error)) == NULL)
        keep_config(error);
}

static void finish_reload(Daemon *daemon)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = vetting_finish(g_steal_pointer(&daemon->vetting), &error);
    if (relay_is_stopping(daemon->relay))
        return;
    if (daemon->reload_again)
        start_reload(daemon);
    else if (config != NULL && configure(daemon, config, &error))
        g_message("reloaded %s", daemon->options->config_path);
    else
        keep_config(error);
}

static void abandon_reload(Daemon *daemon)
{
    if (daemon->vetting == NULL)
        return;
    vetting_interrupt(daemon->vetting);
    Config *config = vetting_finish(g_steal_pointer(&daemon->vetting), NULL);
    g_clear_pointer(&config, config_unref);
}

/* False if it is to end at once. */
static bool take_signal(Daemon *daemon, GError **error)
{
    struct signalfd_siginfo received;
    if (read(daemon->signals, &received, sizeof received) != sizeof received)
        return true;
    if (received.ssi_signo == SIGHUP) {
        start_reload(daemon);
        return true;
    }
    if (daemon->stop_was_asked)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "stopped at once; what was in flight will be sent again");
    daemon->stop_was_asked = true;
    g_message("stopping once the requests in flight have ended");
    relay_stop(daemon->relay);
    services_switch(daemon->services, NULL);
    return true;
}

static bool serve(Daemon *daemon, GError **error)
{
    for (;;) {
        int64_t next_us = relay_run(daemon->relay);
        senders_flush(daemon->senders);
        if (relay_has_stopped(daemon->relay))
            break;
        int64_t now_us = g_get_monotonic_time();
        logging_tick(now_us);
        int64_t wait_us = CLAMP(next_us - now_us, 0, HOUR);
        struct timespec wait = {wait_us / SECOND, wait_us % SECOND * 1000};
        struct pollfd watched[] = {
            {mailbox_fd(daemon->mailbox), POLLIN},
            {daemon->signals, POLLIN},
            {daemon->vetting != NULL ? vetting_fd(daemon->vetting) : -1, POLLIN},
        };
        services_note_control(daemon->services, false);
        ppoll(watched, G_N_ELEMENTS(watched), &wait, NULL);
        services_note_control(daemon->services, true);
        if (watched[0].revents != 0)
            mailbox_hand_over(daemon->mailbox, daemon->relay);
        if (watched[1].revents != 0 && !take_signal(daemon, error))
            return false;
        if (watched[2].revents != 0)
            finish_reload(daemon);
    }
    if (relay_error(daemon->relay) == NULL)
        return true;
    g_propagate_error(error, g_error_copy(relay_error(daemon->relay)));
    return false;
}

/* Threads inherit the mask, so the signals reach the control thread alone. */
static int catch_signals(void)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &caught, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* The usual 1,024 descriptors are sixteen routes at their default concurrency. */
static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

bool daemon_run(const DaemonOptions *options, GError **error)
{
    logging_start();
    logging_set_format(options->config->log_format);
    raise_file_limit();
    /* Each arena keeps its own peak, and by default there are eight for each core. */
    mallopt(M_ARENA_MAX, (int)g_get_num_processors());
    /* Small blocks are freed by the thousand, and the next large request would walk them all again to merge them. */
    mallopt(M_MXFAST, 0);
    Daemon daemon = {.options = options, .signals = catch_signals()};
    if (daemon.signals < 0)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot watch for signals: %s", g_strerror(errno));
    daemon.mailbox = mailbox_new();
    daemon.senders = senders_new(mailbox_post_deliveries, daemon.mailbox);
    daemon.meter = meter_new();
    daemon.pools = g_ptr_array_new();
    RelayHost host = {&daemon,     host_now,       host_random,     host_open_pool, host_close_pool,
                      host_submit, host_open_sink, host_close_sink, host_send};
    g_autofree char *name = g_strdup_printf("%s:%d", g_get_host_name(), getpid());
    daemon.relay = relay_new(&host, name, options->drain);
    ServiceHost lent = {name, daemon.meter, troubles_new()};
    daemon.alerts = services_new(ALERT_TYPES, &lent);
    daemon.services = services_new(options->drain ? DRAIN_TYPES : SERVICE_TYPES, &lent);

    bool succeeded = configure(&daemon, options->config, error) && serve(&daemon, error);

    abandon_reload(&daemon);
    services_free(daemon.services);
    senders_stop(daemon.senders);
    for (guint i = 0; i < daemon.pools->len; i++)
        pool_stop(daemon.pools->pdata[i]);
    mailbox_hand_over(daemon.mailbox, daemon.relay);
    if (!relay_has_stopped(daemon.relay))
        alerting_hurry(daemon.alerts);
    services_free(daemon.alerts);
    troubles_free(lent.troubles);
    relay_free(daemon.relay);
    g_ptr_array_unref(daemon.pools);
    senders_free(daemon.senders);
    meter_free(daemon.meter);
    mailbox_free(daemon.mailbox);
    g_clear_pointer(&daemon.config, config_unref);
    close(daemon.signals);
    logging_flush();
    return succeeded;
}
