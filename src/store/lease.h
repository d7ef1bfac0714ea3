/* Instances, and the leases that they hold. A write is safe only in a transaction that has checked its lease. */
#pragma once

#include "db/db.h"

#define LEASE_US (3 * SECOND)

/* In place of a route's id. */
#define ROUTE_NONE 0
#define LEASE_SEQUENCER (-1)
#define LEASE_ARCHIVER (-2)

typedef struct {
    int64_t route_id;
    int64_t shard;
    int64_t owner_id; /* 0: nobody */
    int64_t token;
} Lease;

typedef struct {
    Lease lease;
    int64_t position;
    int64_t version;
    int64_t wakes;
} LeaseRow;

typedef struct {
    int64_t id;
    char *name;
    char *routes; /* names, one a line */
    bool leaving;
} Instance;

bool lease_equal(const Lease *a, const Lease *b);

/* Locks the row to the end of the transaction, whoever holds it. OUTBOX_ERROR_STALE if it is gone. */
bool lease_lock(Db *db, int64_t route_id, int64_t shard, LeaseRow *row, GError **error);

/* The same, and OUTBOX_ERROR_STALE unless it still has this owner and token. */
bool lease_fence(Db *db, const Lease *lease, LeaseRow *row, GError **error);

/*
 * Locks the row and moves its position. Unless its lease, position and version are as expected, the transaction fails
 * with OUTBOX_ERROR_STALE, though maybe not before its commit.
 */
bool lease_advance(Db *db, const LeaseRow *expected, int64_t position, GError **error);

/* Locks and returns, as LeaseRow, the rows that meet the condition and that nobody else has locked. */
GArray *lease_lock_free(Db *db, const char *condition, GError **error);

/* Without a lock. */
bool lease_read(Db *db, int64_t route_id, int64_t shard, LeaseRow *row, GError **error);

/* The database's clock. */
bool lease_clock(Db *db, int64_t *now_us, GError **error);

/* Every LeaseRow, by route and shard. */
GArray *lease_list(Db *db, GError **error);

/* Takes the lease as it was read, unless that has changed or its owner is alive. Updates `lease` if it did. */
bool lease_take(Db *db, Lease *lease, int64_t instance_id, GError **error);
bool lease_release(Db *db, const Lease *lease, GError **error);

/* Extends all of the instance's leases by LEASE_US. */
bool instance_renew(Db *db, const Instance *instance, GError **error);

/* Ends its leases at once, and clears away instances that died long ago. */
bool instance_remove(Db *db, int64_t instance_id, GError **error);

/* The live Instances, by id, without their names. Sets now_us to the database's clock if there is one. */
GArray *instance_list(Db *db, int64_t *now_us, GError **error);
