/* One feed: what a kind of broker provides, and what it is given. Only this folder includes it. */
#pragma once

#include "config/config.h"
#include "feed/feeds.h"
#include "feed/record.h"

#define FEED_BATCH_RECORDS 2000

typedef struct Feed Feed;

typedef struct {
    bool (*serves)(const FeedConfig *config);

    /* Checks the settings (OUTBOX_ERROR_USAGE) and does no network I/O. The config outlives the state. */
    void *(*open)(const FeedConfig *config, GError **error);

    /*
     * On the feed's thread, until feed_is_stopping, and again after a pause if it returns sooner. It adds records,
     * commits them, and only then acknowledges them to the broker. A batch that it leaves behind is discarded.
     */
    void (*run)(void *state, Feed *feed);

    void (*close)(void *state);
} FeedType;

extern const FeedType KAFKA_FEED;
extern const FeedType RABBITMQ_FEED;

/* These are for FeedType.run. Once the feed is stopping, the descriptor stays readable. */
bool feed_is_stopping(const Feed *feed);
int feed_stop_fd(const Feed *feed);

/* Copies a record to the end of the batch. False if the batch is now full. */
bool feed_add(Feed *feed, const Record *record);

/*
 * Writes the batch in one durable transaction, and empties it. After a failure, which it logs, it waits for up to 2 s
 * and returns false with the batch as it was: see to the broker's connection, and call again.
 */
bool feed_commit(Feed *feed);

/* Counts trouble with the broker, and logs it at most every 30 s. It must hold no secret. */
void feed_complain(Feed *feed, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Logs that the broker has answered, and how. */
void feed_announce(Feed *feed, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The broker serves it: records can come, or else it stands by. Unless it soon fails again, it is no longer stuck. */
void feed_note_contact(Feed *feed, bool consuming);

/* No records can come for now, and that is no failure. */
void feed_note_pause(Feed *feed);

/* As last noted. A complaint and the end of `run` say no; a commit of records says yes. */
bool feed_is_consuming(const Feed *feed);

/* The rest is for the service. feed_free waits for the thread, and needs feed_stop first if that was started. */
Feed *feed_new(const FeedType *type, const Config *whole_config, const FeedConfig *config, Troubles *troubles,
               GError **error);
void feed_start(Feed *feed);
void feed_stop(Feed *feed);
void feed_free(Feed *feed);

/* Any thread. Free the name with g_free. */
FeedFigures feed_figures(const Feed *feed);
