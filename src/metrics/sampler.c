#include "metrics/sampler.h"

#include "metrics/flow.h"
#include "metrics/undecided.h"
#include "ops/databases.h"
#include "ops/status.h"

#define MIN_GAP_US SECOND
#define REST_FACTOR 40 /* between readings, in times the length of one */
#define MAX_GAP_US (10 * SECOND)
#define OVERDUE_US (5 * SECOND)
#define FRESH_US (2 * MAX_GAP_US)
#define REGULAR_FOR_US (5 * MINUTE) /* Prometheus itself forgets a series that is scraped less often */

struct Sampler {
    const Config *config;
    const DatabaseConfig *database;
    GMutex lock; /* for the rest */
    GCond changed;
    GThread *thread;
    Db *db; /* replaced only by the thread */
    Sample *sample;
    int64_t wanted_since_us; /* 0 unless a reading is asked for or under way */
    int64_t rests_until_us;
    int64_t regular_until_us;
    bool closing;
};

static void sample_clear(void *data)
{
    Sample *sample = data;
    json_object_put(sample->entry);
    g_free(sample->error);
}

void sample_unref(Sample *sample)
{
    g_atomic_rc_box_release_full(sample, sample_clear);
}

static Sample *sample_new(Result *entry, const char *error, int64_t began_at_us)
{
    Sample *sample = g_atomic_rc_box_new(Sample);
    *sample = (Sample){entry, g_strdup(error), began_at_us};
    return sample;
}

/* Replaces the last report with the one that it reads, or with NULL. */
static Sample *read_sample(const Sampler *sampler, Db *db, Report **last)
{
    int64_t began_at_us = g_get_monotonic_time();
    g_autoptr(Report) earlier = g_steal_pointer(last);
    g_autoptr(Result) entry = json_object_new_object();
    g_autoptr(GError) error = NULL;
    result_set_text(entry, "name", sampler->database->name);
    *last = status_read(db, sampler->config, sampler->database, entry, &error);
    if (*last == NULL || !flow_set_rates(db, earlier, *last, entry, &error) ||
        !undecided_read(db, sampler->config, sampler->database, entry, &error))
        return sample_new(NULL, error->message, began_at_us);
    return sample_new(g_steal_pointer(&entry), NULL, began_at_us);
}

/* This and the next are called under the lock, and give it up while they use the connection. */
static void take_reading(Sampler *sampler, Report **last)
{
    Db *db = sampler->db;
    g_mutex_unlock(&sampler->lock);
    Sample *sample = read_sample(sampler, db, last);
    g_mutex_lock(&sampler->lock);
    int64_t took_us = g_get_monotonic_time() - sample->began_at_us;
    int64_t gap_us = sample->entry != NULL ? CLAMP(took_us * REST_FACTOR, MIN_GAP_US, MAX_GAP_US) : MIN_GAP_US;
    g_clear_pointer(&sampler->sample, sample_unref);
    sampler->sample = sample;
    sampler->rests_until_us = sample->began_at_us + gap_us;
    sampler->wanted_since_us = 0;
    g_cond_broadcast(&sampler->changed);
}

static void disconnect(Sampler *sampler)
{
    Db *db = sampler->db;
    sampler->db = databases_open(sampler->database, DB_OPEN_EXISTING, NULL); /* the URL has passed before */
    g_mutex_unlock(&sampler->lock);
    db_free(db);
    g_mutex_lock(&sampler->lock);
}

static void *keep_sampling(void *data)
{
    Sampler *sampler = data;
    g_autoptr(Report) last = NULL;
    bool connected = false;
    g_mutex_lock(&sampler->lock);
    while (!sampler->closing) {
        int64_t now_us = g_get_monotonic_time();
        bool regular = now_us < sampler->regular_until_us;
        int64_t next_us = connected ? sampler->sample->began_at_us + (regular ? MAX_GAP_US : FRESH_US) : NEVER;
        if (sampler->wanted_since_us != 0) {
            take_reading(sampler, &last);
            connected = true;
        } else if (!connected) {
            g_cond_wait(&sampler->changed, &sampler->lock);
        } else if (now_us < next_us) {
            g_cond_wait_until(&sampler->changed, &sampler->lock, next_us);
        } else if (regular) {
            sampler->wanted_since_us = now_us;
        } else {
            g_clear_pointer(&last, report_free);
            disconnect(sampler);
            connected = false;
        }
    }
    g_mutex_unlock(&sampler->lock);
    return NULL;
}

Sampler *sampler_new(const Config *config, const DatabaseConfig *database, GError **error)
{
    Db *db = databases_open(database, DB_OPEN_EXISTING, error);
    if (db == NULL)
        return NULL;
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){config, database, .db = db};
    g_mutex_init(&sampler->lock);
    g_cond_init(&sampler->changed);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    g_mutex_lock(&sampler->lock);
    sampler->closing = true;
    db_interrupt(sampler->db);
    g_cond_broadcast(&sampler->changed);
    g_mutex_unlock(&sampler->lock);
    g_clear_pointer(&sampler->thread, g_thread_join);
    g_clear_pointer(&sampler->sample, sample_unref);
    db_free(sampler->db);
    g_cond_clear(&sampler->changed);
    g_mutex_clear(&sampler->lock);
    g_free(sampler);
}

void sampler_ask(Sampler *sampler, int64_t now_us, bool regular)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    if (regular)
        sampler->regular_until_us = now_us + REGULAR_FOR_US;
    if (sampler->wanted_since_us == 0 && now_us >= sampler->rests_until_us)
        sampler->wanted_since_us = now_us;
    if (sampler->thread == NULL)
        sampler->thread = g_thread_new("sampler", keep_sampling, sampler);
    g_cond_broadcast(&sampler->changed);
}

Sample *sampler_take(Sampler *sampler, int64_t asked_at_us, int64_t wait_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    bool in_time = true;
    while (in_time && sampler->wanted_since_us != 0)
        in_time =
            g_cond_wait_until(&sampler->changed, &sampler->lock, MIN(asked_at_us, sampler->wanted_since_us) + wait_us);
    int64_t now_us = g_get_monotonic_time();
    Sample *sample = sampler->sample;
    /* A failure stands while it is tried again, so that a long outage reads the same throughout. */
    bool failed = sample != NULL && sample->entry == NULL;
    if (!failed && sampler->wanted_since_us != 0 && now_us - sampler->wanted_since_us > OVERDUE_US)
        return sample_new(NULL, "no answer for 5 seconds", sampler->wanted_since_us);
    bool stands = sample != NULL && now_us - sample->began_at_us <= (failed ? MINUTE : FRESH_US);
    return stands ? g_atomic_rc_box_acquire(sample) : NULL;
}
