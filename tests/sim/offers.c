#include "offers.h"

#include <string.h>

#include "store/lease.h"

/* A start and a handover, a second for a window to spill and another for its rows to be read, and some slack. */
#define PROMPT_US (5 * SECOND)

void public_id_check(Produced *message, const char *id)
{
    MessageOrigin origin;
    REQUIRE(message_id_parse(message->database->installation, id, &origin) && origin.row_id == message->id,
            "G3: message %ld has another's id", message->id);
    if (message->public_id[0] == '\0')
        g_strlcpy(message->public_id, id, sizeof message->public_id);
    REQUIRE(g_str_equal(message->public_id, id), "G3: message %ld has two ids", message->id);
}

static bool is_ordered(const Offer *offer, const Produced *message)
{
    return message->deliver_at_us == 0 && message->erased_at_us == 0 && message->seq > offer->route->began_after &&
           model_takes(offer->model, offer->route, message->seq);
}

static bool is_among(const Produced *message, const Delivery *delivery, size_t count)
{
    while (count > 0 && delivery->messages[count - 1]->origin.row_id != message->id)
        count--;
    return count > 0;
}

static void check_order(const Offer *offer, const Produced *message, const Delivery *delivery, size_t place)
{
    for (const Produced *earlier = message->previous; earlier != NULL; earlier = earlier->previous) {
        if (!is_ordered(offer, earlier))
            continue;
        if (is_among(earlier, delivery, place))
            return; /* and those before it were checked for it */
        const Track *track = model_track(offer->route, earlier->seq);
        REQUIRE(track->cleared_at_us != 0, "G4: r%d was offered seq %ld while seq %ld of key %s is open",
                offer->route->index, message->seq, earlier->seq, message->key_text);
        if (track->earlier_are_clear)
            break;
    }
    model_track(offer->route, message->seq)->earlier_are_clear = true;
}

static void check_prompt(const Offer *offer, const Produced *message)
{
    int64_t free_at_us = MAX(message->committed_at_us, message->deliver_at_us);
    for (const Produced *earlier = message->previous; earlier != NULL; earlier = earlier->previous) {
        if (!model_takes(offer->model, offer->route, earlier->seq))
            continue;
        int64_t cleared_at_us = model_track(offer->route, earlier->seq)->cleared_at_us;
        free_at_us = MAX(free_at_us, cleared_at_us != 0 ? cleared_at_us : world_now());
        if (is_ordered(offer, earlier))
            break;
    }
    REQUIRE(world_now() - free_at_us < PROMPT_US, "G6: seq %ld waited %.1f s on r%d with nothing in its way",
            message->seq, (double)(world_now() - free_at_us) / SECOND, offer->route->index);
}

/* A relay learns of a command by its next heartbeat, or else stops sending when its leases end. */
static bool may_be_unaware(const Model *model, int index)
{
    for (guint id = 1; id < model->routes->len; id++) {
        const ModelRoute *route = model->routes->pdata[id];
        if (route->index == index && route->changed_at_us != 0 && world_now() - route->changed_at_us < LEASE_US)
            return true;
    }
    return false;
}

/* Just after a route was dropped and added again, a request may be for either. */
static bool may_be_for_dropped(const Offer *offer)
{
    for (guint id = 1; id < offer->model->routes->len; id++) {
        const ModelRoute *route = offer->model->routes->pdata[id];
        if (route->index == offer->route->index && route->dropped && world_now() - route->changed_at_us < LEASE_US)
            return true;
    }
    return false;
}

static void check_message(const Offer *offer, const Process *process, const Delivery *delivery, size_t place)
{
    const Message *sent = delivery->messages[place];
    Produced *message = model_entry(offer->model, sent->seq)->message;
    ModelRoute *route = offer->route;
    trace("%s: r%d is offered d%d seq %ld of key %s", process->name, route->index, message->database->index, sent->seq,
          message->key_text);
    REQUIRE(produced_equals(message, sent), "G3: seq %ld is not what was committed", sent->seq);
    public_id_check(message, sent->id);
    REQUIRE(message->quirk != QUIRK_BAD_HEADERS, "G1: seq %ld was sent in spite of its defect", sent->seq);
    REQUIRE(world_now() >= message->deliver_at_us, "deliver_at: seq %ld was sent early", sent->seq);
    REQUIRE(message->erased_at_us == 0 || world_now() - message->erased_at_us < LEASE_US,
            "erase: seq %ld was sent long after it was erased", sent->seq);
    REQUIRE(!world.scenario.calm || !route->paused || world_now() - route->changed_at_us < LEASE_US / 2,
            "pause: r%d goes on sending", route->index);
    if (may_be_for_dropped(offer))
        return;
    REQUIRE(model_owes(offer->model, route, sent->seq), "G1: r%d does not take seq %ld", route->index, sent->seq);
    const HeldBy *lease = model_lease_for(offer->model, route, sent->seq);
    REQUIRE(may_be_unaware(offer->model, route->index) || model_is_owner(offer->model, lease, process),
            "leases: %s sent seq %ld on r%d without the lease", process->name, sent->seq, route->index);
    if (is_ordered(offer, message))
        check_order(offer, message, delivery, place);

    Track *track = model_track(route, sent->seq);
    REQUIRE(!world.scenario.calm || !track->acknowledged, "repeats: seq %ld was sent again on r%d, with no fault",
            sent->seq, route->index);
    bool first = !track->offered;
    track->offered = true;
    if (first && world.scenario.express[route->index])
        check_prompt(offer, message);
}

Offer offer_check(const Process *process, const RouteConfig *config, const Delivery *delivery)
{
    const Produced *first = produced(delivery->messages[0]->origin.row_id);
    REQUIRE(first != NULL, "G1: a message was sent that nobody wrote");
    Offer offer = {first->database->model, model_route(first->database->model, index_in_name(config->name))};
    REQUIRE(offer.route != NULL, "G1: %s sends, but is not registered", config->name);
    for (size_t i = 0; i < delivery->count; i++)
        check_message(&offer, process, delivery, i);
    world.progress_at_us = world_now();
    return offer;
}

void offer_ended(const Offer *offer, const Delivery *delivery)
{
    for (size_t i = 0; i < delivery->count; i++) {
        Track *track = model_track(offer->route, delivery->messages[i]->seq);
        if (delivery->outcome == OUTCOME_ACKNOWLEDGED) {
            track->acknowledged = true;
            track_clear(track);
        } else {
            track->failed = true;
        }
    }
    world.progress_at_us = world_now();
}
