#include "alert/dispatch.h"

#include "alert/rules.h"
#include "store/numbers.h"

#define RENEW_CLAIM_US (CHANNEL_CLAIM_US / 3)
#define MEMORY_NOTICES 16 /* of each of the sender's own alerts */

struct Dispatch {
    const Sender *sender;
    Courier *courier;
    const char *channel;
    int64_t resend_us; /* 0 if the channel remembers what fires */

    /* A parcel is out while it has an array. */
    Parcel stored;
    guint deleted; /* of its notices */
    bool may_have_notices;
    int64_t renew_at_us; /* monotonic, as are the others */
    int64_t resend_at_us;
    bool resending;

    Parcel remembered;
    GPtrArray *memory;
    int64_t resend_own_at_us; /* 0 at first, so that a new channel is told what fires */
};

Dispatch *dispatch_new(const Sender *sender, Courier *courier)
{
    const ChannelConfig *config = courier_config(courier);
    Dispatch *dispatch = g_new(Dispatch, 1);
    *dispatch = (Dispatch){sender,
                           courier,
                           config->name,
                           config->settings[config->kind]->resend_us,
                           .may_have_notices = true,
                           .memory = notices_new()};
    return dispatch;
}

void dispatch_free(Dispatch *dispatch)
{
    g_clear_pointer(&dispatch->stored.notices, g_ptr_array_unref);
    g_clear_pointer(&dispatch->remembered.notices, g_ptr_array_unref);
    g_ptr_array_unref(dispatch->memory);
    g_free(dispatch);
}

static void lend(Dispatch *dispatch, Parcel *parcel, GPtrArray *notices)
{
    *parcel = (Parcel){notices, dispatch->sender->instances, dispatch->sender->progress};
    courier_take(dispatch->courier, parcel);
}

static void take_back_remembered(Dispatch *dispatch)
{
    Parcel *parcel = &dispatch->remembered;
    if (parcel->notices == NULL || !g_atomic_int_get(&parcel->returned))
        return;
    g_ptr_array_remove_range(parcel->notices, 0, (guint)parcel->sent);
    g_ptr_array_extend_and_steal(parcel->notices, dispatch->memory);
    dispatch->memory = g_steal_pointer(&parcel->notices);
}

void dispatch_inherit(Dispatch *dispatch, Dispatch *predecessor)
{
    if (!g_str_equal(dispatch->channel, predecessor->channel))
        return;
    if (dispatch->resend_us == 0 && predecessor->resend_own_at_us != 0)
        dispatch->resend_own_at_us = NEVER;
    take_back_remembered(predecessor);
    g_ptr_array_extend_and_steal(dispatch->memory, predecessor->memory);
    predecessor->memory = notices_new();
}

void dispatch_alarm(Dispatch *dispatch)
{
    dispatch->may_have_notices = true;
}

void dispatch_tell(Dispatch *dispatch, const Alert *alert)
{
    const Sender *sender = dispatch->sender;
    Notice *notice = notice_new(sender->database, alert, 0);
    notice->instance = g_strdup(sender->instance);
    g_ptr_array_add(dispatch->memory, notice);
    notices_fold(dispatch->memory);
    notices_keep_latest(dispatch->memory, MEMORY_NOTICES);
}

static void resend_own(Dispatch *dispatch)
{
    const GPtrArray *alerts = dispatch->sender->own_alerts;
    for (guint i = 0; i < alerts->len; i++) {
        const Alert *alert = alerts->pdata[i];
        if (alert->state.firing)
            dispatch_tell(dispatch, alert);
    }
    dispatch->resend_own_at_us = dispatch->resend_us > 0 ? g_get_monotonic_time() + dispatch->resend_us : NEVER;
}

void dispatch_from_memory(Dispatch *dispatch)
{
    take_back_remembered(dispatch);
    if (g_get_monotonic_time() >= dispatch->resend_own_at_us)
        resend_own(dispatch);
    if (dispatch->remembered.notices == NULL && dispatch->memory->len > 0 && !courier_is_resting(dispatch->courier)) {
        lend(dispatch, &dispatch->remembered, dispatch->memory);
        dispatch->memory = notices_new();
    }
}

static bool claim(Dispatch *dispatch, Db *db, bool *claimed, GError **error)
{
    dispatch->renew_at_us = g_get_monotonic_time() + RENEW_CLAIM_US;
    return notices_claim(db, dispatch->channel, dispatch->sender->owner_id, claimed, error);
}

/* Deletes what was acknowledged, and keeps the claim for as long as the courier has the rest. */
static bool follow_parcel(Dispatch *dispatch, Db *db, GError **error)
{
    Parcel *parcel = &dispatch->stored;
    bool returned = g_atomic_int_get(&parcel->returned);
    guint sent = (guint)g_atomic_int_get(&parcel->sent);
    g_autoptr(GArray) row_ids = numbers_new();
    for (guint i = dispatch->deleted; i < sent; i++) {
        const GArray *ids = ((Notice *)parcel->notices->pdata[i])->row_ids;
        g_array_append_vals(row_ids, ids->data, ids->len);
    }
    if (!notices_delete(db, row_ids, error))
        return false;
    dispatch->deleted = sent;
    bool claimed = false;
    if (!returned)
        return g_get_monotonic_time() < dispatch->renew_at_us || claim(dispatch, db, &claimed, error);

    if (dispatch->resending && sent == parcel->notices->len)
        dispatch->resend_at_us = g_get_monotonic_time() + dispatch->resend_us;
    g_clear_pointer(&parcel->notices, g_ptr_array_unref);
    return notices_release(db, dispatch->channel, dispatch->sender->owner_id, error);
}

static GPtrArray *load_firing(const Dispatch *dispatch, Db *db, GError **error)
{
    g_autoptr(GPtrArray) alerts = alerts_load(db, error);
    if (alerts == NULL)
        return NULL;
    GPtrArray *notices = notices_new();
    for (guint i = 0; i < alerts->len; i++) {
        const Alert *alert = alerts->pdata[i];
        if (alert->state.firing)
            g_ptr_array_add(notices, notice_new(dispatch->sender->database, alert, 0));
    }
    return notices;
}

/* Reads under the claim, so that an alert is not sent as firing after another instance has sent its end. */
static bool lend_stored(Dispatch *dispatch, Db *db, bool resend, GError **error)
{
    bool claimed = false;
    if (!claim(dispatch, db, &claimed, error))
        return false;
    if (!claimed)
        return true;
    g_autoptr(GPtrArray) notices = resend ? load_firing(dispatch, db, error)
                                          : notices_load(db, dispatch->sender->database, dispatch->channel, error);
    if (notices == NULL)
        return false;
    if (notices->len == 0)
        return notices_release(db, dispatch->channel, dispatch->sender->owner_id, error);
    notices_fold(notices);
    dispatch->deleted = 0;
    dispatch->resending = resend;
    lend(dispatch, &dispatch->stored, g_steal_pointer(&notices));
    return true;
}

bool dispatch_from_database(Dispatch *dispatch, Db *db, GError **error)
{
    if (dispatch->stored.notices != NULL && !follow_parcel(dispatch, db, error))
        return false;
    bool resend = dispatch->resend_us > 0 && g_get_monotonic_time() >= dispatch->resend_at_us;
    if (dispatch->stored.notices != NULL || !(dispatch->may_have_notices || resend) ||
        courier_is_resting(dispatch->courier))
        return true;

    ChannelQueue queue;
    if (!notices_peek(db, dispatch->channel, dispatch->sender->owner_id, &queue, error))
        return false;
    dispatch->may_have_notices = queue.has_notices;
    if (queue.claimed_by_another || (!queue.has_notices && !resend))
        return true;
    if (queue.has_notices)
        return lend_stored(dispatch, db, false, error);

    g_autoptr(GPtrArray) firing = load_firing(dispatch, db, error);
    if (firing != NULL && firing->len > 0)
        return lend_stored(dispatch, db, true, error);
    dispatch->resend_at_us = g_get_monotonic_time() + dispatch->resend_us;
    return firing != NULL;
}

bool dispatch_is_busy(const Dispatch *dispatch, bool database_works)
{
    if (dispatch->remembered.notices != NULL)
        return true;
    return database_works &&
           (dispatch->stored.notices != NULL || (dispatch->may_have_notices && !courier_is_resting(dispatch->courier)));
}
