#include "relay/window.h"

#include "store/columns.h"
#include "store/queues.h"

struct KeyQueue {
    Item *first;
    Item *last;
};

static Origin origin_of(const Item *item)
{
    return item->from_log ? FROM_LOG : FROM_RETRY;
}

static size_t bytes_of(const Item *item)
{
    return item->message->memory_bytes + sizeof *item;
}

static int64_t seq_at(const GPtrArray *heap, guint index)
{
    return ((const Item *)heap->pdata[index])->message->seq;
}

static void make_ready(Window *window, Item *item)
{
    GPtrArray *heap = window->ready[origin_of(item)];
    guint at = heap->len;
    g_ptr_array_add(heap, item);
    for (; at > 0 && seq_at(heap, (at - 1) / 2) > item->message->seq; at = (at - 1) / 2)
        heap->pdata[at] = heap->pdata[(at - 1) / 2];
    heap->pdata[at] = item;
}

Item *window_peek(const Window *window, Origin origin)
{
    return window->ready[origin]->len > 0 ? window->ready[origin]->pdata[0] : NULL;
}

Item *window_take(Window *window, Origin origin)
{
    GPtrArray *heap = window->ready[origin];
    Item *taken = g_ptr_array_steal_index_fast(heap, 0);
    for (guint at = 0, child = 1; child < heap->len; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->len && seq_at(heap, child + 1) < seq_at(heap, child);
        if (seq_at(heap, at) <= seq_at(heap, child))
            break;
        void *parent = heap->pdata[at];
        heap->pdata[at] = heap->pdata[child];
        heap->pdata[child] = parent;
    }
    taken->sending = true;
    return taken;
}

Item *window_take_follower(Item *item)
{
    item->next_of_key->sending = true;
    return item->next_of_key;
}

bool item_leads(const Item *item)
{
    return item->queue == NULL || item->queue->first == item;
}

static Item *item_new(Window *window, Message *message, bool from_log, bool ordered)
{
    Item *item = g_new(Item, 1);
    *item = (Item){.message = message_ref(message),
                   .max_batch = SIZE_MAX,
                   .from_log = from_log,
                   .stored = !from_log,
                   .ordered = ordered,
                   .holds = ordered};
    window->bytes[origin_of(item)] += bytes_of(item);
    *window->all_bytes += bytes_of(item);
    return item;
}

static void cover(Window *window, Item *item)
{
    if (item->uncovered_link.data != NULL)
        g_queue_unlink(&window->uncovered, &item->uncovered_link);
    item->uncovered_link.data = NULL;
}

static void item_free(Window *window, Item *item)
{
    cover(window, item);
    if (item->stored)
        g_hash_table_remove(window->stored, GSIZE_TO_POINTER(item->message->seq));
    window->bytes[origin_of(item)] -= bytes_of(item);
    *window->all_bytes -= bytes_of(item);
    message_unref(item->message);
    attempts_clear(&item->attempts);
    g_free(item);
}

static bool keeps_key_held(const Item *item)
{
    return item->ordered && (item->fate == FATE_PENDING || item->fate == FATE_DEAD);
}

static void note(Window *window, Item *item, Fate fate, int64_t due_at_us)
{
    item->fate = fate;
    item->due_at_us = due_at_us;
    if (!item->noted)
        g_ptr_array_add(window->noted, item);
    item->noted = true;
    cover(window, item);
    if (keeps_key_held(item))
        key_set_add(window->held_keys, item->message->key_hash);
}

/* It will not be sent from memory. */
static void settle(Window *window, Item *item)
{
    item->settled = true;
    item->queue = NULL;
    if (!item->noted)
        item_free(window, item);
}

static void enqueue(Window *window, Item *item)
{
    if (item->ordered) {
        void *key = GSIZE_TO_POINTER(item->message->key_hash);
        item->queue = g_hash_table_lookup(window->queues, key);
        if (item->queue != NULL) {
            item->queue->last = item->queue->last->next_of_key = item;
            return;
        }
        item->queue = g_memdup2(&(KeyQueue){item, item}, sizeof(KeyQueue));
        g_hash_table_insert(window->queues, key, item->queue);
    }
    make_ready(window, item);
}

bool window_admit(Window *window, Message *message, bool delayed)
{
    Item *item = item_new(window, message, true, message->key != NULL && !delayed);
    if (delayed || (item->ordered && key_set_contains(window->held_keys, message->key_hash))) {
        note(window, item, FATE_PENDING, delayed ? message->deliver_at_us : DUE_AFTER_ITS_KEY);
        settle(window, item);
        return false;
    }
    item->uncovered_link.data = item;
    g_queue_push_tail_link(&window->uncovered, &item->uncovered_link);
    enqueue(window, item);
    return true;
}

void window_admit_due(Window *window, DueMessage *due)
{
    Item *item = item_new(window, due->message, false, due->holds);
    item->attempts = due->attempts;
    due->attempts = (Attempts){0};
    item->replayed_at_us = due->replayed_at_us;
    g_hash_table_insert(window->stored, GSIZE_TO_POINTER(item->message->seq), item);
    if (item->ordered)
        key_set_add(window->held_keys, item->message->key_hash);
    enqueue(window, item);
}

bool window_has_key(const Window *window, const Message *message)
{
    return g_hash_table_contains(window->queues, GSIZE_TO_POINTER(message->key_hash));
}

/* Those behind the item leave memory, and wait in the database. */
static void park_followers(Window *window, Item *item)
{
    for (Item *follower = g_steal_pointer(&item->next_of_key), *next = NULL; follower != NULL; follower = next) {
        next = follower->next_of_key;
        if (follower->stored)
            window->let_go_of_rows = true;
        else
            note(window, follower, FATE_PENDING, DUE_AFTER_ITS_KEY);
        settle(window, follower);
    }
    if (item->queue != NULL)
        item->queue->last = item;
}

static void leave_queue(Window *window, Item *item)
{
    Item *next = item->next_of_key;
    if (next != NULL) {
        item->queue->first = next;
        if (!next->sending)
            make_ready(window, next);
    } else if (item->queue != NULL) {
        g_hash_table_remove(window->queues, GSIZE_TO_POINTER(item->message->key_hash));
    }
    settle(window, item);
}

void window_put_back(Window *window, Item *item)
{
    for (Item *sent = item; sent != NULL && sent->sending; sent = sent->next_of_key)
        sent->sending = false;
    make_ready(window, item);
}

void window_finish(Window *window, Item *item, Fate delivered_or_discarded)
{
    if (item->stored || item->noted || delivered_or_discarded == FATE_DISCARDED)
        note(window, item, delivered_or_discarded, 0);
    leave_queue(window, item);
}

void window_postpone(Window *window, Item *item, int64_t due_at_us)
{
    note(window, item, FATE_PENDING, due_at_us);
    park_followers(window, item);
    leave_queue(window, item);
}

/* Even one that lets its key pass stops it until the death is saved; a crash could otherwise bring it back, late. */
void window_bury(Window *window, Item *item, bool holds_key)
{
    item->holds = item->ordered && holds_key;
    note(window, item, FATE_DEAD, 0);
    park_followers(window, item);
    leave_queue(window, item);
}

void window_spill(Window *window, int64_t seq, int64_t now_us)
{
    for (Item *oldest = NULL; (oldest = g_queue_peek_head(&window->uncovered)) && oldest->message->seq <= seq;) {
        if (oldest->queue == NULL) {
            note(window, oldest, FATE_PENDING, now_us);
            continue;
        }
        Item *item = oldest->queue->first;
        for (;; item = item->next_of_key) {
            if (!item->stored)
                note(window, item, FATE_PENDING, DUE_AFTER_ITS_KEY);
            if (item->next_of_key == NULL || !item->next_of_key->sending)
                break;
        }
        park_followers(window, item);
    }
}

int64_t window_position(const Window *window, int64_t cursor)
{
    const GList *oldest = window->uncovered.head;
    return oldest != NULL ? ((const Item *)oldest->data)->message->seq - 1 : cursor;
}

GArray *window_take_changes(Window *window)
{
    GArray *changes = changes_new();
    for (guint i = 0; i < window->noted->len; i++) {
        Item *item = window->noted->pdata[i];
        Change change = {
            .seq = item->message->seq,
            .key_hash = item->message->key_hash,
            .ordered = item->ordered,
            .holds = item->holds,
            .stored = item->stored,
            .fate = item->fate,
            .due_at_us = item->due_at_us,
            .attempts = {item->attempts.retry_count, item->attempts.total, g_strdup(item->attempts.last_error),
                         g_strdup(item->attempts.trail)},
        };
        g_array_append_val(changes, change);
        item->noted = false;
        if (item->settled) {
            item_free(window, item);
        } else {
            item->stored = true;
            g_hash_table_insert(window->stored, GSIZE_TO_POINTER(change.seq), item);
        }
    }
    g_ptr_array_set_size(window->noted, 0);
    return changes;
}

void window_release_keys(Window *window, const GArray *key_hashes)
{
    for (guint i = 0; i < key_hashes->len; i++)
        key_set_remove(window->held_keys, numbers_at(key_hashes, i));
    /* The checkpoint could not know of what was noted after it left. */
    for (guint i = 0; i < window->noted->len; i++) {
        const Item *item = window->noted->pdata[i];
        if (keeps_key_held(item))
            key_set_add(window->held_keys, item->message->key_hash);
    }
}

GArray *window_stored_seqs(const Window *window)
{
    GArray *seqs = numbers_new();
    GHashTableIter items;
    g_hash_table_iter_init(&items, window->stored);
    for (void *seq = NULL; g_hash_table_iter_next(&items, &seq, NULL);)
        numbers_add(seqs, (int64_t)GPOINTER_TO_SIZE(seq));
    numbers_sort(seqs);
    return seqs;
}

Window *window_new(GHashTable *held_keys, size_t *all_bytes)
{
    Window *window = g_new(Window, 1);
    *window = (Window){
        .held_keys = held_keys,
        .queues = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .stored = g_hash_table_new(NULL, NULL),
        .noted = g_ptr_array_new(),
        .ready = {g_ptr_array_new(), g_ptr_array_new()},
    };
    window->all_bytes = all_bytes;
    return window;
}

void window_free(Window *window)
{
    /* Every item is uncovered, noted or stored, and taking the changes leaves none noted. */
    g_array_unref(window_take_changes(window));
    while (!g_queue_is_empty(&window->uncovered))
        item_free(window, g_queue_peek_head(&window->uncovered));
    g_autoptr(GList) stored = g_hash_table_get_values(window->stored);
    for (GList *link = stored; link != NULL; link = link->next)
        item_free(window, link->data);

    g_hash_table_unref(window->held_keys);
    g_hash_table_unref(window->queues);
    g_hash_table_unref(window->stored);
    g_ptr_array_unref(window->noted);
    for (Origin origin = 0; origin < ORIGINS; origin++)
        g_ptr_array_unref(window->ready[origin]);
    g_free(window);
}
