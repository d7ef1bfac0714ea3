#include "../run.h"

#include <string.h>

#include "parts.h"

#define STEP_US (200 * MILLISECOND)
#define HEAL_LIMIT_US (5 * MINUTE)

Cast cast;

Order *order_named(const char *id)
{
    for (int i = 0; i < cast.order_count; i++) {
        if (g_str_equal(cast.orders[i].id, id))
            return &cast.orders[i];
    }
    violation("G9: nobody reserved \"%s\"", id);
}

bool has_fault(void)
{
    return !world.healing && chance(cast.fault_rate);
}

int64_t some_time(void)
{
    return between(1, chance(0.15) ? 2 * SECOND : 200 * MILLISECOND);
}

typedef struct {
    Timer timer;
    void (*step)(void *data);
    void *data;
} Later;

static void fire(void *data)
{
    g_autofree Later *later = data;
    later->step(later->data);
}

void after(int64_t delay_us, void (*step)(void *data), void *data)
{
    Later *later = g_new(Later, 1);
    *later = (Later){world_timer(fire, later), step, data};
    timer_set_in(&later->timer, delay_us);
}

static void storm(void)
{
    cast.pending = cast.order_count = (int)between(1, MAX_ORDERS);
    for (int i = 0; i < cast.order_count; i++) {
        Order *order = &cast.orders[i];
        *order = (Order){.has_decision_row = chance(0.5), .told = HALF_ABSENT};
        g_snprintf(order->id, sizeof order->id, "order-%d", i);
        order->message = (MessageRow){.topic = {"t", 1}, .payload = {order->id, strlen(order->id)}};
        after(between(1, 5 * SECOND), application_start, order);
    }
    while (cast.pending > 0) {
        world_run_for(between(1, STEP_US));
        if (has_fault())
            instance_kill_one();
    }
}

/* As an operator would, after the alert. */
static void recheck_all(void)
{
    HalfChange changes[MAX_ORDERS];
    for (int i = 0; i < cast.order_count; i++)
        changes[i] = (HalfChange){cast.orders[i].id, {HALF_RECHECK}};
    REQUIRE(half_commit(cast.home, changes, (size_t)cast.order_count, NULL), "bug: the recheck failed");
}

static void heal(void)
{
    world.healing = true;
    g_autofree char *miscounted =
        g_strdup_printf("outbox_half WHERE state < 2 AND (state = 0) <> (checks = %ld)", cast.policy.max_checks);
    for (; count_rows(cast.home, "outbox_half WHERE state < 2") > 0; world_run_for(STEP_US)) {
        REQUIRE(world_now() < HEAL_LIMIT_US, "liveness: half messages stay undecided");
        REQUIRE(count_rows(cast.home, miscounted) == 0, "max_checks: a message has had too few or too many");
        recheck_all();
    }
    for (const Order *order = cast.orders; order < cast.orders + cast.order_count; order++)
        REQUIRE(order->releases == (order->business == BUSINESS_COMMITTED),
                "G9: %s has committed, but was not enqueued", order->id);
}

char *run_seed(uint32_t seed, bool tracing)
{
    world_begin(seed, tracing);
    cast = (Cast){{between(10 * MILLISECOND, SECOND), ONE_OF(1, 3, 15)}};
    databases_begin();
    cast.fault_rate = (double)ONE_OF(0, 3, 10, 30) / 100;
    instances_begin();
    storm();
    heal();
    instances_end();
    databases_end();
    return world_end();
}
