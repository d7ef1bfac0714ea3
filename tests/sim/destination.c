#include "destination.h"

#include "offers.h"

typedef enum {
    MOOD_FINE,
    MOOD_SLOW,
    MOOD_DOWN,
    MOOD_REJECTS,
    MOOD_HANGS, /* or takes the request, and its reply is lost: the relay cannot tell which */
} Mood;

typedef struct {
    Mood mood;
    double share; /* of the requests that meet it */
    int64_t until_us;
    int64_t in_flight;
    double unpaid; /* messages that the rate limit has not covered yet */
    int64_t paid_at_us;
} Destination;

typedef struct {
    Process *process;
    int route;
    Delivery *delivery;
    Offer offer;
    Timer timer;
    GList link;
} Request;

static Destination destinations[MAX_ROUTES];

void destination_begin(void)
{
    memset(destinations, 0, sizeof destinations);
}

void destination_upset(int route)
{
    Destination *destination = &destinations[route];
    destination->mood = (Mood)between(MOOD_SLOW, MOOD_HANGS);
    destination->share = chance(0.5) ? 1 : 0.3;
    destination->until_us = world_now() + between(100 * MILLISECOND, 5 * SECOND);
    trace("r%d: mood %u for %.1f of requests until %ld", route, destination->mood, destination->share,
          destination->until_us);
}

static void check_limits(Destination *destination, const RouteConfig *route, size_t count)
{
    REQUIRE((int64_t)count <= route->http->batch, "limits: a batch of %zu on %s", count, route->name);
    destination->in_flight++;
    if (!world.scenario.calm)
        return;
    REQUIRE(destination->in_flight <= route->concurrency, "limits: %s has %ld requests in flight", route->name,
            destination->in_flight);
    if (route->rate_limit == 0)
        return;
    double rate = (double)route->rate_limit;
    double paid = rate * (double)(world_now() - destination->paid_at_us) / SECOND;
    destination->unpaid = MAX(destination->unpaid - paid, 0) + (double)count;
    destination->paid_at_us = world_now();
    /* Each process pays for a batch after sending it, and a late timer catches up a little. */
    double ahead = world.scenario.processes * (MIN((double)route->http->batch, rate) + 1) + rate / 50;
    REQUIRE(destination->unpaid <= ahead, "limits: %s is %.1f messages ahead of its rate", route->name,
            destination->unpaid);
}

static Mood mood_for(const Destination *destination, Delivery *delivery)
{
    if (!world.healing && world_now() < destination->until_us && chance(destination->share))
        return destination->mood;
    Mood mood = MOOD_FINE;
    for (size_t i = 0; i < delivery->count; i++) {
        Quirk quirk = produced(delivery->messages[i]->origin.row_id)->quirk;
        if (quirk == QUIRK_HANGS)
            return MOOD_HANGS;
        if (quirk == QUIRK_REJECTED || quirk == QUIRK_REFUSED_FOR_GOOD || (quirk == QUIRK_FAILS_OFTEN && chance(0.6))) {
            delivery->permanent = quirk == QUIRK_REFUSED_FOR_GOOD;
            return MOOD_REJECTS;
        }
        if (quirk == QUIRK_SLOW)
            mood = MOOD_SLOW;
    }
    return mood;
}

/* Sets the outcome, and returns how long it takes to come. */
static int64_t answer(const Destination *destination, const RouteConfig *route, Delivery *delivery)
{
    Mood mood = mood_for(destination, delivery);
    int64_t timeout_us = route->http->endpoint.timeout_us;
    if (mood == MOOD_HANGS) {
        delivery->outcome = OUTCOME_UNKNOWN;
        delivery->error = g_strdup("timeout");
        return timeout_us;
    }
    if (mood == MOOD_DOWN || mood == MOOD_REJECTS) {
        delivery->outcome = mood == MOOD_DOWN ? OUTCOME_UNAVAILABLE : OUTCOME_REJECTED;
        delivery->error = g_strdup(mood == MOOD_DOWN ? "HTTP 503: \"later\"" : "HTTP 500");
        delivery->retry_after_us = mood == MOOD_DOWN && chance(0.1) ? between(0, 3 * SECOND) : 0;
    }
    return between(100, mood == MOOD_SLOW ? timeout_us : world.scenario.request_us);
}

static void hand_back(Request *request)
{
    timer_cancel(&request->timer);
    g_queue_unlink(&request->process->requests, &request->link);
    destinations[request->route].in_flight--;
    offer_ended(&request->offer, request->delivery);
    relay_delivery_done(request->process->relay, request->delivery);
    g_free(request);
}

static void land(void *data)
{
    Request *request = data;
    Process *process = request->process;
    if (process_defer(process, &request->timer))
        return;
    trace("%s: r%d answers %u to seq %ld", process->name, request->route, request->delivery->outcome,
          request->delivery->messages[0]->seq);
    hand_back(request);
    process_wake(process);
}

void destination_send(Process *process, const RouteConfig *route, Delivery *delivery)
{
    Request *request = g_new(Request, 1);
    *request = (Request){process,
                         index_in_name(route->name),
                         delivery,
                         offer_check(process, route, delivery),
                         world_timer(land, request),
                         .link.data = request};
    Destination *destination = &destinations[request->route];
    check_limits(destination, route, delivery->count);
    g_queue_push_tail_link(&process->requests, &request->link);
    timer_set_in(&request->timer, answer(destination, route, delivery));
}

void destination_abandon(Process *process)
{
    for (Request *request = NULL; (request = g_queue_peek_head(&process->requests)) != NULL;) {
        g_free(request->delivery->error);
        request->delivery->error = g_strdup("stopped");
        request->delivery->outcome = OUTCOME_UNKNOWN;
        hand_back(request);
    }
}
