#include "producer.h"

#include <string.h>

static const char *const TOPICS[] = {"a.x", "a.y", "b.x", "b.y.z", "c"};

/* Its rows draw their ids when it begins, and appear when it commits. It locks their keys meanwhile, as G4 asks. */
typedef struct {
    Database *database;
    int64_t first_id, last_id;
    Timer timer;
} Transaction;

typedef struct {
    Produced *last;
    const Transaction *locked_by;
} Key;

static struct {
    GPtrArray *messages; /* Produced, by id */
    GPtrArray *open;     /* Transaction */
    Key *keys[MAX_DATABASES];
    int left;
    Timer timer;
} producer;

int64_t produced_count(void)
{
    return producer.messages->len;
}

Produced *produced(int64_t id)
{
    return id >= 1 && id <= produced_count() ? producer.messages->pdata[id - 1] : NULL;
}

static char *payload_of(const Produced *message)
{
    char *payload = g_strnfill(message->payload_bytes, (char)('a' + message->id % 26));
    int length = g_snprintf(payload, message->payload_bytes, "%ld", message->id);
    payload[length] = ' ';
    return payload;
}

static const char *key_of(const Produced *message)
{
    return message->key != NO_KEY ? message->key_text : NULL;
}

bool produced_equals(const Produced *original, const Message *message)
{
    g_autofree char *payload = payload_of(original);
    g_autofree char *serial = g_strdup_printf("%ld", original->id);
    return g_str_equal(message->topic, original->topic) && g_strcmp0(message->key, key_of(original)) == 0 &&
           g_strcmp0(message->idempotency_key, serial) == 0 && message->payload.length == original->payload_bytes &&
           memcmp(message->payload.data, payload, original->payload_bytes) == 0;
}

static void insert(const Produced *message)
{
    sqlite3_stmt *enqueue = message->database->enqueue;
    sqlite3_bind_int64(enqueue, 1, message->id);
    sqlite3_bind_text(enqueue, 2, message->topic, -1, SQLITE_STATIC);
    sqlite3_bind_text(enqueue, 3, key_of(message), -1, SQLITE_STATIC);
    sqlite3_bind_int64(enqueue, 4, message->id);
    sqlite3_bind_text(enqueue, 5, message->quirk == QUIRK_BAD_HEADERS ? "[1]" : NULL, -1, SQLITE_STATIC);
    sqlite3_bind_text(enqueue, 6, payload_of(message), -1, g_free);
    if (message->deliver_at_us != 0)
        sqlite3_bind_double(enqueue, 7, (double)(EPOCH_US + message->deliver_at_us) / SECOND);
    REQUIRE(sqlite3_step(enqueue) == SQLITE_DONE, "G5: an INSERT failed: %s",
            sqlite3_errmsg(message->database->sqlite));
    sqlite3_reset(enqueue);
    sqlite3_clear_bindings(enqueue);
}

void producer_show_uncommitted(Database *database)
{
    database_execute(database, "BEGIN");
    for (guint i = 0; i < producer.open->len; i++) {
        const Transaction *transaction = producer.open->pdata[i];
        for (int64_t id = transaction->first_id; transaction->database == database && id <= transaction->last_id; id++)
            insert(produced(id));
    }
}

static Key *key_state(const Produced *message)
{
    return message->key != NO_KEY ? &producer.keys[message->database->index][message->key] : NULL;
}

static void commit(Database *database, int64_t first_id, int64_t last_id)
{
    trace("d%d: messages %ld to %ld are committed", database->index, first_id, last_id);
    database_execute(database, "BEGIN IMMEDIATE");
    for (int64_t id = first_id; id <= last_id; id++) {
        Produced *message = produced(id);
        insert(message);
        message->committed_at_us = world_now();
        Key *key = key_state(message);
        if (key != NULL) {
            message->previous = key->last;
            key->last = message;
        }
    }
    database_execute(database, "COMMIT");
    database_committed(database, NULL);
}

static void end_transaction(void *data)
{
    g_autofree Transaction *transaction = data;
    g_ptr_array_remove(producer.open, transaction);
    for (int64_t id = transaction->first_id; id <= transaction->last_id; id++) {
        if (key_state(produced(id)) != NULL)
            key_state(produced(id))->locked_by = NULL;
    }
    if (chance(0.95))
        commit(transaction->database, transaction->first_id, transaction->last_id);
}

static Produced *add_message(Database *database, const char *topic)
{
    Produced *message = g_new(Produced, 1);
    *message = (Produced){produced_count() + 1, database, topic, NO_KEY, .payload_bytes = 20};
    g_ptr_array_add(producer.messages, message);
    return message;
}

static void draw_message(const Transaction *transaction, bool all_delayed)
{
    const Scenario *scenario = &world.scenario;
    Produced *message = add_message(transaction->database, TOPICS[between(0, G_N_ELEMENTS(TOPICS) - 1)]);
    message->payload_bytes = (size_t)between(20, scenario->load == LOAD_HEAVY ? 2 * MIB : 200);
    bool hot = scenario->load == LOAD_HOT_KEY && message->id < scenario->messages - 200;
    int key = hot ? 0 : (int)between(0, scenario->keys - 1);
    Key *state = &producer.keys[transaction->database->index][key];
    if ((hot || chance(0.9)) && (state->locked_by == NULL || state->locked_by == transaction)) {
        state->locked_by = transaction;
        message->key = key;
        g_snprintf(message->key_text, sizeof message->key_text, "k%d", key);
    }
    if (all_delayed)
        message->quirk = QUIRK_DELAYED;
    else if (!hot && chance(scenario->odd_messages))
        message->quirk = (Quirk)between(QUIRK_DELAYED, QUIRK_HANGS);
    if (message->quirk == QUIRK_BAD_TOPIC)
        message->topic = "a\nx";
    if (message->quirk == QUIRK_DELAYED)
        message->deliver_at_us = world_now() + (all_delayed ? 2 * SECOND : between(-SECOND / 2, 4 * SECOND));
}

static void begin_transaction(G_GNUC_UNUSED void *data)
{
    const Scenario *scenario = &world.scenario;
    int64_t largest = scenario->load == LOAD_LIGHT ? ONE_OF(1, 3, 30) : scenario->messages;
    int count = (int)between(1, MIN(largest, producer.left));
    Transaction *transaction = g_new(Transaction, 1);
    *transaction = (Transaction){world.databases[between(0, scenario->databases - 1)], produced_count() + 1,
                                 produced_count() + count, world_timer(end_transaction, transaction)};
    bool all_delayed = scenario->load != LOAD_HOT_KEY && chance(scenario->load == LOAD_LIGHT ? 0.02 : 0.2);
    for (int i = 0; i < count; i++)
        draw_message(transaction, all_delayed);
    g_ptr_array_add(producer.open, transaction);
    if (scenario->late_commits)
        timer_set_in(&transaction->timer, between(0, chance(0.1) ? 6 * SECOND : 50 * MILLISECOND));
    else
        end_transaction(transaction);

    producer.left -= count;
    if (producer.left > 0)
        timer_set_in(&producer.timer, between(0, 3 * scenario->storm_us * count / scenario->messages / 2));
}

int64_t producer_probe(Database *database)
{
    int64_t first_id = produced_count() + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(TOPICS); i++)
        add_message(database, TOPICS[i]);
    commit(database, first_id, produced_count());
    return first_id;
}

bool producer_is_done(void)
{
    return producer.left == 0 && producer.open->len == 0;
}

void producer_begin(void)
{
    producer.messages = g_ptr_array_new_with_free_func(g_free);
    producer.open = g_ptr_array_new();
    producer.left = world.scenario.messages;
    for (int i = 0; i < MAX_DATABASES; i++)
        producer.keys[i] = g_new0(Key, world.scenario.keys);
    producer.timer = world_timer(begin_transaction, NULL);
    timer_set_in(&producer.timer, between(0, SECOND));
}

void producer_end(void)
{
    g_ptr_array_unref(producer.messages);
    g_ptr_array_unref(producer.open);
    for (int i = 0; i < MAX_DATABASES; i++)
        g_free(producer.keys[i]);
}
