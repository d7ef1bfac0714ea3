/* Drives a window at random against a table in memory, with checkpoints that land some steps after they were taken. */
#include "relay/window.h"

#include "random.h"
#include "store/columns.h"
#include "store/queues.h"

#define MESSAGES 80

typedef struct {
    Message *message;
    bool delayed;
    bool done;   /* delivered or discarded */
    bool stored; /* the rest is its row */
    Fate fate;
    bool holds;
} Record;

typedef struct {
    Window *window;
    size_t bytes;
    Record records[MESSAGES + 1];
    int64_t cursor;
    GPtrArray *flights; /* the first Item of each; its followers that are being sent belong to it */
    GArray *saving;     /* Change, or NULL */
    int64_t position;
    bool healing;
} Rig;

static bool is_ordered(const Record *record)
{
    return record->message->key != NULL && !record->delayed;
}

static bool is_queued(const Record *record)
{
    return record->stored && record->holds && (record->fate == FATE_PENDING || record->fate == FATE_DEAD);
}

static bool let_pass(const Record *record)
{
    return record->stored && record->fate == FATE_DEAD && !record->holds;
}

static bool same_key(const Record *a, const Record *b)
{
    return is_ordered(a) && is_ordered(b) && a->message->key_hash == b->message->key_hash;
}

static void admit(Rig *rig, int keys)
{
    if (rig->cursor == MESSAGES)
        return;
    Record *record = &rig->records[++rig->cursor];
    char key = (char)('a' + between(0, keys - 1));
    record->message = message_new(1, &(MessageRow){.seq = rig->cursor, .topic = {"t", 1}, .key = {&key, !one_in(8)}});
    record->delayed = one_in(15);
    window_admit(rig->window, record->message, record->delayed);
}

static void launch(Rig *rig, Origin origin)
{
    if (window_peek(rig->window, origin) == NULL)
        return;
    Item *item = window_take(rig->window, origin);
    g_assert_true(item_leads(item));
    g_ptr_array_add(rig->flights, item);
    const Record *record = &rig->records[item->message->seq];
    g_assert_false(record->done);
    for (const Record *earlier = rig->records + 1; earlier < record; earlier++)
        g_assert_true(!same_key(earlier, record) || earlier->done || let_pass(earlier)); /* G4 */
    while (item->next_of_key != NULL && one_in(2)) {
        const Record *before = &rig->records[item->message->seq];
        item = window_take_follower(item);
        for (const Record *skipped = before + 1; skipped < &rig->records[item->message->seq]; skipped++)
            g_assert_false(same_key(skipped, before));
    }
}

static void land(Rig *rig)
{
    if (rig->flights->len == 0)
        return;
    Item *item = g_ptr_array_steal_index(rig->flights, (guint)between(0, (int)rig->flights->len - 1));
    int end = rig->healing ? 9 : between(0, 9);
    if (end == 0) {
        window_put_back(rig->window, item);
    } else if (end <= 2) {
        window_postpone(rig->window, item, 1);
    } else if (end == 3) {
        window_bury(rig->window, item, one_in(3));
    } else {
        for (Item *next = NULL; item != NULL; item = next) {
            next = item->next_of_key != NULL && item->next_of_key->sending ? item->next_of_key : NULL;
            rig->records[item->message->seq].done = true;
            window_finish(rig->window, item, end == 4 ? FATE_DISCARDED : FATE_DELIVERED);
        }
    }
}

static bool has_queue_before(const Rig *rig, int64_t key_hash, int64_t seq)
{
    while (--seq > 0 && !(is_queued(&rig->records[seq]) && rig->records[seq].message->key_hash == key_hash))
        continue;
    return seq > 0;
}

static void read_due(Rig *rig, const GArray *loaded)
{
    for (int64_t seq = 1; seq <= rig->cursor; seq++) {
        const Record *record = &rig->records[seq];
        if (record->stored && record->fate == FATE_PENDING && !numbers_contain(loaded, seq) &&
            !(record->holds && has_queue_before(rig, record->message->key_hash, seq)))
            window_admit_due(rig->window, &(DueMessage){record->message, record->holds});
    }
}

static void write_checkpoint(Rig *rig, const GArray *loaded)
{
    g_autoptr(GArray) changes = g_steal_pointer(&rig->saving);
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        Record *record = &rig->records[change->seq];
        g_assert_cmpint(change->stored, ==, record->stored);
        g_assert_true(!record->stored || record->fate == FATE_PENDING);
        g_assert_cmpint(record->done, >=, change->fate == FATE_DELIVERED || change->fate == FATE_DISCARDED);
        *record = (Record){record->message, record->delayed, record->done, true, change->fate, change->holds};
    }
    g_autoptr(GArray) emptied = numbers_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        if (change->ordered && !has_queue_before(rig, change->key_hash, rig->cursor + 1))
            numbers_add(emptied, change->key_hash);
    }
    window_release_keys(rig->window, emptied);
    read_due(rig, loaded);
}

static void sync_step(Rig *rig, GArray **loaded)
{
    if (rig->saving != NULL) {
        write_checkpoint(rig, *loaded);
        g_clear_pointer(loaded, g_array_unref);
        return;
    }
    int64_t position = window_position(rig->window, rig->cursor);
    g_assert_cmpint(position, >=, rig->position);
    rig->position = position;
    rig->saving = window_take_changes(rig->window);
    *loaded = window_stored_seqs(rig->window);
    bool changed[MESSAGES + 1] = {false};
    for (guint i = 0; i < rig->saving->len; i++)
        changed[g_array_index(rig->saving, Change, i).seq] = true;
    for (int64_t seq = 1; seq <= position; seq++)
        g_assert_true(rig->records[seq].done || rig->records[seq].stored || changed[seq]); /* G1 */
}

static void check_drained(const Rig *rig)
{
    g_assert_cmpint(rig->position, ==, MESSAGES);
    for (int64_t seq = 1; seq <= MESSAGES; seq++) {
        const Record *record = &rig->records[seq];
        g_assert_true(record->done || record->fate == FATE_DEAD ||
                      (record->holds && has_queue_before(rig, record->message->key_hash, seq)));
    }
    g_assert_cmpuint(rig->bytes, ==, 0);
}

static void nothing_is_lost_reordered_or_leaked(void)
{
    Rig rig = {.flights = g_ptr_array_new()};
    rig.window = window_new(key_set_new(), &rig.bytes);
    g_autoptr(GArray) loaded = NULL;
    int keys = between(1, 12);
    for (int steps = between(0, 800); steps > 0; steps--) {
        int action = between(0, 19);
        if (action < 4)
            admit(&rig, keys);
        else if (action < 11)
            launch(&rig, (Origin)between(FROM_LOG, FROM_RETRY));
        else if (action < 16)
            land(&rig);
        else if (action < 19)
            sync_step(&rig, &loaded);
        else
            window_spill(rig.window, between(0, (int)rig.cursor), 1);
    }
    rig.healing = one_in(2);
    for (int round = 0; rig.healing && round < 5 * MESSAGES; round++) {
        admit(&rig, keys);
        launch(&rig, FROM_LOG);
        launch(&rig, FROM_RETRY);
        land(&rig);
        sync_step(&rig, &loaded);
    }
    if (rig.healing)
        check_drained(&rig);

    window_free(rig.window);
    g_assert_cmpuint(rig.bytes, ==, 0);
    for (int64_t seq = 1; seq <= rig.cursor; seq++)
        message_unref(rig.records[seq].message);
    g_clear_pointer(&rig.saving, g_array_unref);
    g_ptr_array_unref(rig.flights);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    property_add("/window/nothing-is-lost-reordered-or-leaked", nothing_is_lost_reordered_or_leaked);
    return g_test_run();
}
