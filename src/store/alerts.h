/* What is wrong in a database, and how much of it has been told. Times are on the database's clock. */
#pragma once

#include "db/db.h"

/* Stored as numbers. */
typedef enum {
    ALERT_DEAD_LETTERS,
    ALERT_THROTTLED_ROUTE,
    ALERT_BACKLOG,
    ALERT_STALLED_SEQUENCER,
    ALERT_UNSERVED_ROUTE,
    ALERT_TRANSACTION_IN_DOUBT,
    ALERT_UNREACHABLE_DATABASE, /* never stored */
    ALERT_UNDECIDED_HALF,
    ALERT_TEST, /* never stored */
    ALERT_MISSING_MESSAGES,
    ALERT_FAILED_RECONCILE,
    ALERT_STUCK_FEED, /* never stored */
    ALERT_KINDS,
} AlertKind;

typedef struct {
    bool firing;
    int64_t started_at_us; /* when it last began to fire */
    int64_t told_at_us;    /* of its last notice */
    int64_t clear_at_us;   /* since when it fires although the trouble is gone, or 0 */
    int64_t tellings;      /* recent notices of dead letters */
    int64_t episodes;      /* how often it began to fire */
    int64_t untold;        /* dead letters that no notice has counted */
    int64_t total;         /* those that notices have counted since it began to fire */
} AlertState;

/* There is one for each kind and route, and for some kinds for each cause too. */
typedef struct {
    int64_t id;
    AlertKind kind;
    int64_t route_id;
    char *route; /* "" for none. Like the cause, it stays the same while it fires: receivers know an alert by them. */
    char *cause;
    AlertState state;
} Alert;

void alert_free(Alert *alert);

/* The one cheap read that shows whether there is anything to do. */
typedef struct {
    int64_t version;
    int64_t now_us;
    bool has_events;
} AlertPulse;

bool alerts_pulse(Db *db, AlertPulse *pulse, GError **error);

/* Every Alert, by id. */
GPtrArray *alerts_load(Db *db, GError **error);

typedef struct {
    int64_t id;
    int64_t route_id;
    char *cause;
    int64_t dead_count;
} AlertEvent;

#define ALERT_EVENTS_AT_ONCE 2000

/* The oldest AlertEvents. */
GArray *alerts_load_events(Db *db, GError **error);

/* A transaction starts with one of these. The first is OUTBOX_ERROR_STALE unless the version is still this one. */
bool alerts_lock_version(Db *db, int64_t version, GError **error);
bool alerts_lock(Db *db, GError **error);

bool alerts_save(Db *db, const Alert *alert, GError **error);
bool alerts_delete(Db *db, const Alert *alert, GError **error);
bool alerts_delete_events(Db *db, const GArray *events, GError **error);
