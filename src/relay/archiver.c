#include "relay/archiver.h"

#include "store/archive.h"

#define CHECK_US (2 * SECOND)
#define GATHER_US (250 * MILLISECOND) /* under steady traffic some rows have always just grown old */

struct Archiver {
    Job job;
    Lease lease;
    RetentionConfig retention;
    ArchiveProgress progress;

    Source *source;
    Timer timer;
    bool running;
};

static bool run(Job *job, Db *db, GError **error)
{
    Archiver *archiver = (Archiver *)job;
    return archive_step(db, &archiver->lease, &archiver->retention, &archiver->progress, error);
}

static int64_t rest_after(const Archiver *archiver)
{
    /* Resting as long as it worked still outruns delivery, which costs several times as much for each message. */
    if (archive_step_left_work(&archiver->progress))
        return context_now(archiver->source->context) - archiver->job.submitted_at_us;
    return archive_progress_total(&archiver->progress) > 0 ? GATHER_US : CHECK_US;
}

static void done(Job *job, const GError *error)
{
    Archiver *archiver = (Archiver *)job;
    archiver->running = false;
    if (error != NULL)
        source_complain(job->source, "archiving", error);
    timer_set_in(&archiver->timer, error != NULL ? CHECK_US : rest_after(archiver));
}

static void start(void *data)
{
    Archiver *archiver = data;
    Source *source = archiver->source;
    if (archiver->running || source->leaving || source->archiver_lease.owner_id == 0)
        return;
    archiver->lease = source->archiver_lease;
    archiver->retention = source->context->config->retention;
    archiver->progress = (ArchiveProgress){0};
    archiver->running = true;
    source_submit(source, LANE_ARCHIVER, &archiver->job);
}

void archiver_wake(Archiver *archiver)
{
    timer_set_in(&archiver->timer, 0);
}

Archiver *archiver_new(Source *source)
{
    Archiver *archiver = g_new0(Archiver, 1);
    archiver->job = (Job){run, done};
    archiver->source = source;
    archiver->timer = context_timer(source->context, start, archiver);
    return archiver;
}

void archiver_free(Archiver *archiver)
{
    timer_cancel(&archiver->timer);
    g_free(archiver);
}
