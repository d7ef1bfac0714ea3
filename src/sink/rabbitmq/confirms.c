#include "sink/rabbitmq/confirms.h"

#include <string.h>

#include "rabbit/session.h"

#define SURELY_TAKEN_BYTES (16 * KIB)
#define OPEN_WINDOW ((size_t)1 << 20) /* the route's concurrency is the limit */

typedef struct {
    GList link;
    Delivery *delivery;
    int64_t deadline_us;
    uint64_t tag;
    bool was_published;
} Pending;

void confirms_init(Confirms *confirms)
{
    *confirms = (Confirms){.ended = g_ptr_array_new(), .window = OPEN_WINDOW, .proven_bytes = SURELY_TAKEN_BYTES};
}

void confirms_clear(Confirms *confirms)
{
    g_ptr_array_unref(confirms->ended);
    g_free(confirms->return_reason);
}

static Pending *first_of(const GQueue *queue)
{
    return queue->head != NULL ? queue->head->data : NULL;
}

static const Message *message_of(const Pending *pending)
{
    return pending->delivery->messages[0];
}

static void end(Confirms *confirms, GQueue *queue, Pending *pending, Outcome outcome, const char *reason)
{
    Delivery *delivery = pending->delivery;
    delivery->outcome = outcome;
    if (delivery->error == NULL)
        delivery->error = g_strdup(reason);
    g_ptr_array_add(confirms->ended, delivery);
    if (queue == &confirms->waiting && confirms->suspects > 0)
        confirms->suspects--;
    g_queue_unlink(queue, &pending->link);
    g_free(pending);
}

void confirms_add(Confirms *confirms, Delivery *delivery, int64_t deadline_us)
{
    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){{.data = pending}, delivery, deadline_us};
    g_queue_push_tail_link(&confirms->waiting, &pending->link);
}

int64_t confirms_deadline(const Confirms *confirms)
{
    const Pending *first = first_of(confirms->published.length > 0 ? &confirms->published : &confirms->waiting);
    return first != NULL ? first->deadline_us : NEVER;
}

/* Size is the usual cause of a refusal, and finding it out alone spares other messages a repeat. */
static bool next_goes_alone(const Confirms *confirms)
{
    return confirms->suspects > 0 || message_of(first_of(&confirms->waiting))->payload.length > confirms->proven_bytes;
}

const Message *confirms_next(const Confirms *confirms)
{
    if (confirms->waiting.length == 0)
        return NULL;
    size_t window = confirms->is_alone || next_goes_alone(confirms) ? 1 : confirms->window;
    return confirms->published.length < window ? message_of(first_of(&confirms->waiting)) : NULL;
}

void confirms_publish_next(Confirms *confirms)
{
    confirms->is_alone = next_goes_alone(confirms);
    confirms->suspects -= confirms->suspects > 0;
    Pending *pending = g_queue_pop_head_link(&confirms->waiting)->data;
    pending->tag = ++confirms->last_tag;
    pending->was_published = true;
    g_queue_push_tail_link(&confirms->published, &pending->link);
}

void confirms_refuse_next(Confirms *confirms, const char *defect)
{
    Pending *pending = first_of(&confirms->waiting);
    pending->delivery->permanent = true;
    end(confirms, &confirms->waiting, pending, OUTCOME_REJECTED, defect);
}

static void settle(Confirms *confirms, uint64_t tag, bool and_earlier, bool taken)
{
    for (GList *link = confirms->published.head; link != NULL;) {
        Pending *pending = link->data;
        link = link->next;
        if (pending->tag > tag)
            break;
        if (pending->tag < tag && !and_earlier)
            continue;
        confirms->proven_bytes = MAX(confirms->proven_bytes, message_of(pending)->payload.length);
        confirms->window = MIN(confirms->window + 1, OPEN_WINDOW);
        if (pending->delivery->error != NULL)
            end(confirms, &confirms->published, pending, OUTCOME_REJECTED, NULL);
        else if (taken)
            end(confirms, &confirms->published, pending, OUTCOME_ACKNOWLEDGED, NULL);
        else
            end(confirms, &confirms->published, pending, OUTCOME_UNAVAILABLE,
                "not accepted by the broker: a queue is full or has failed");
    }
}

/* A return names no tag. A message can be in flight twice, after its shard has started again; then both fail. */
static void note_return(Confirms *confirms, const amqp_basic_properties_t *properties)
{
    g_autofree char *reason = g_steal_pointer(&confirms->return_reason);
    if (!(properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG) || properties->message_id.len != MESSAGE_ID_LENGTH)
        return;
    for (GList *link = confirms->published.head; link != NULL; link = link->next) {
        const Pending *pending = link->data;
        if (pending->delivery->error == NULL &&
            memcmp(message_of(pending)->id, properties->message_id.bytes, MESSAGE_ID_LENGTH) == 0)
            pending->delivery->error = g_strdup(reason);
    }
}

void confirms_start_again(Confirms *confirms)
{
    for (GList *link; (link = g_queue_pop_tail_link(&confirms->published)) != NULL;) {
        g_clear_pointer(&((Pending *)link->data)->delivery->error, g_free);
        g_queue_push_head_link(&confirms->waiting, link);
    }
    confirms->last_tag = 0;
    confirms->has_strays = false;
    g_clear_pointer(&confirms->return_reason, g_free);
}

static void judge_close(Confirms *confirms, const amqp_frame_t *frame)
{
    g_autoptr(GError) error = NULL;
    rabbit_check_open(frame, &error);
    uint16_t code = ((const amqp_channel_close_t *)frame->payload.method.decoded)->reply_code;
    if (code == AMQP_NOT_FOUND) {
        confirms_abandon(confirms, error->message);
        return;
    }
    if (confirms->published.length == 1 && !confirms->has_strays) {
        Pending *refused = first_of(&confirms->published);
        /* Rights can be granted, but a message stays what it is. */
        refused->delivery->permanent = code == AMQP_PRECONDITION_FAILED;
        end(confirms, &confirms->published, refused, OUTCOME_REJECTED, error->message);
        confirms->suspects = 0;
    }
    confirms->suspects += confirms->published.length;
    confirms->window = 1; /* more may be refused, and each time all that is unconfirmed goes again */
    confirms_start_again(confirms);
}

void confirms_take_frame(Confirms *confirms, const amqp_frame_t *frame)
{
    if (rabbit_is_method(frame, AMQP_BASIC_ACK_METHOD)) {
        const amqp_basic_ack_t *ack = frame->payload.method.decoded;
        settle(confirms, ack->delivery_tag, ack->multiple, true);
    } else if (rabbit_is_method(frame, AMQP_BASIC_NACK_METHOD)) {
        const amqp_basic_nack_t *nack = frame->payload.method.decoded;
        settle(confirms, nack->delivery_tag, nack->multiple, false);
    } else if (rabbit_is_method(frame, AMQP_BASIC_RETURN_METHOD)) {
        const amqp_basic_return_t *returned = frame->payload.method.decoded;
        g_free(confirms->return_reason);
        confirms->return_reason = rabbit_explain("routed to no queue", returned->reply_text);
    } else if (frame->frame_type == AMQP_FRAME_HEADER && frame->payload.properties.class_id == AMQP_BASIC_CLASS &&
               confirms->return_reason != NULL) {
        note_return(confirms, frame->payload.properties.decoded);
    } else if (rabbit_is_method(frame, AMQP_CHANNEL_CLOSE_METHOD)) {
        judge_close(confirms, frame);
    }
}

void confirms_expire(Confirms *confirms, int64_t now_us, const char *reason)
{
    GQueue *queues[] = {&confirms->published, &confirms->waiting};
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
        for (Pending *pending; (pending = first_of(queues[i])) != NULL && pending->deadline_us <= now_us;) {
            confirms->has_strays |= queues[i] == &confirms->published;
            end(confirms, queues[i], pending, pending->was_published ? OUTCOME_UNKNOWN : OUTCOME_UNAVAILABLE, reason);
        }
    }
}

void confirms_abandon(Confirms *confirms, const char *reason)
{
    confirms_expire(confirms, NEVER, reason);
    confirms_start_again(confirms);
}
