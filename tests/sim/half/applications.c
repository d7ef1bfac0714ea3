/* Applications that keep to the protocol, but are slow, impatient, and may vanish at any step. */
#include "parts.h"

static void take_step(int64_t delay_us, void (*step)(void *order), Order *order)
{
    cast.pending++;
    after(delay_us, step, order);
}

static void call_some_times(Order *order, HalfAction action)
{
    for (int64_t calls = ONE_OF(0, 1, 1, 1, 3); calls > 0; calls--)
        instance_call(order, action);
}

static void end_business(void *data)
{
    static const DbQuery COMMIT = {"INSERT INTO outbox_decision (id, outcome) VALUES ($1, 'commit')"};
    Order *order = data;
    cast.pending--;
    order->business = BUSINESS_FAILED;
    if (chance(0.7) &&
        (!order->has_decision_row || db_change(cast.shop, &COMMIT, DB_ARGS(db_text(order->id)), NULL) > 0))
        order->business = BUSINESS_COMMITTED;
    bool committed = order->business == BUSINESS_COMMITTED;
    trace("%s %s", order->id, committed ? "commits" : "rolls back");
    call_some_times(order, committed ? HALF_CONFIRM : HALF_CANCEL);
}

static void begin_business(void *data)
{
    Order *order = data;
    cast.pending--;
    g_autofree char *its_row = g_strdup_printf("outbox_decision WHERE id = '%s'", order->id);
    if (!order->reserved || count_rows(cast.shop, its_row) > 0) {
        order->business = BUSINESS_FAILED;
        trace("%s gives up", order->id);
        call_some_times(order, HALF_CANCEL);
        return;
    }
    order->business = BUSINESS_RUNNING;
    take_step(some_time(), end_business, order);
}

/* With a decision row, that is safe at any moment. */
static void cancel_blindly(void *order)
{
    cast.pending--;
    instance_call(order, HALF_CANCEL);
}

void application_start(void *data)
{
    Order *order = data;
    instance_call(order, HALF_RESERVE);
    call_some_times(order, HALF_RESERVE);
    after(some_time() + some_time() + some_time(), begin_business, order);
    if (order->has_decision_row && chance(0.3))
        take_step(some_time() + some_time() + some_time(), cancel_blindly, order);
}

void application_hear(Order *order, HalfAction action, const HalfChange *change)
{
    HalfState state = change->after.state;
    bool succeeded = half_change_succeeded(change, NULL);
    trace("%s hears %d to %d: %s", order->id, change->answer, action, half_state_name(state));
    REQUIRE(order->told == HALF_ABSENT || state == order->told, "G9: %s was %s, and is now %s", order->id,
            half_state_name(order->told), half_state_name(state));
    REQUIRE(succeeded == (state != (action == HALF_CANCEL ? HALF_CONFIRMED : HALF_CANCELLED)),
            "G9: %s is %s, but its call got the answer %d", order->id, half_state_name(state), change->answer);
    REQUIRE(succeeded || action != HALF_CONFIRM, "G9: %s has committed, but cannot be confirmed", order->id);
    order->reserved |= succeeded && action == HALF_RESERVE;
    if (!half_is_undecided(state))
        order->told = state;
}

CalleeAnswer application_answer_check(const char *id)
{
    static const char *const OUTCOMES[] = {"unknown", "unknown", "commit", "rollback"};
    const Order *order = order_named(id);
    if (has_fault()) /* as through a cache that ignores the body */
        order = &cast.orders[between(0, cast.order_count - 1)];
    bool fails = has_fault();
    json_object *json = json_object_new_object();
    json_object_object_add(json, "id", json_object_new_string(order->id));
    json_object_object_add(json, "outcome", json_object_new_string(OUTCOMES[fails ? between(0, 3) : order->business]));
    return (CalleeAnswer){HTTP_ANSWERED, fails ? 500 : 200, !fails, json, g_strdup(fails ? "HTTP 500" : "HTTP 200")};
}
