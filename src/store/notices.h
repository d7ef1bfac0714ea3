/*
 * What each alert channel has yet to acknowledge. The database knows the channels of every instance, so one that lacks
 * a channel still stores notices for it. An instance claims a channel before it sends, which also keeps them in order.
 */
#pragma once

#include "config/config.h"
#include "store/alerts.h"

#define CHANNEL_CLAIM_US (5 * SECOND)

/* That an alert fires, has more dead letters, or has ended. */
typedef struct {
    char *database;
    AlertKind kind;
    char *route; /* "" for none */
    char *cause; /* the same */
    bool firing;
    int64_t started_at_us;
    int64_t told_at_us;
    int64_t count;   /* dead letters that no earlier notice counted */
    int64_t total;   /* since it started */
    char *instance;  /* the one that it is about, if it is not stored; else NULL */
    GArray *row_ids; /* int64_t: the stored rows that it stands for */
} Notice;

/* Of the alert as it is now. */
Notice *notice_new(const char *database, const Alert *alert, int64_t count);
void notice_free(Notice *notice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notice, notice_free)

/* An array that frees its Notices. */
GPtrArray *notices_new(void);

/*
 * Keeps these ChannelConfigs known; a new one is given the alerts that fire. Forgets channels that no instance has had
 * for a week, with their notices. It mostly only reads.
 */
bool notices_register_channels(Db *db, const GPtrArray *channels, GError **error);

/* Under the alerts' lock: stores it for every known channel. */
bool notices_add(Db *db, const Notice *notice, GError **error);

typedef struct {
    bool has_notices;
    bool claimed_by_another;
} ChannelQueue;

bool notices_peek(Db *db, const char *channel, int64_t owner_id, ChannelQueue *queue, GError **error);

/* Takes or extends the claim for CHANNEL_CLAIM_US, unless another instance has it. */
bool notices_claim(Db *db, const char *channel, int64_t owner_id, bool *claimed, GError **error);
bool notices_release(Db *db, const char *channel, int64_t owner_id, GError **error);

/* The channel's oldest Notices. */
GPtrArray *notices_load(Db *db, const char *database, const char *channel, GError **error);

/* Sorts the ids. */
bool notices_delete(Db *db, GArray *row_ids, GError **error);
