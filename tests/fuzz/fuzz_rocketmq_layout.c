/* The body of a name server's answer, and the queues that are picked from it. */
#include "fuzz.h"
#include "sink/rocketmq/layout.h"

static void check_queue(RocketQueue queue)
{
    if (queue.broker == NULL)
        return;
    g_assert(queue.id >= 0 && queue.id < queue.broker->queues);
    /* It becomes part of a URL. */
    g_assert(queue.broker->address == NULL || strpbrk(queue.broker->address, "/@?#%\\ \r\n") == NULL);
}

static void check_queues(const RocketLayout *layout)
{
    check_queue(rocket_layout_queue_of(layout, "order-1"));
    for (uint32_t turn = 0; turn < 10; turn++)
        check_queue(rocket_layout_any_queue(layout, turn, 1));
}

static void fuzz(Bytes input)
{
    RocketLayout *layout = rocket_layout_parse(input);
    if (layout == NULL)
        return;
    check_queues(layout);

    /* No key moves when brokers go missing. */
    RocketLayout *later = rocket_layout_parse(input);
    g_array_set_size(later->brokers, later->brokers->len / 2);
    rocket_layout_inherit(later, layout);
    RocketQueue queues[] = {rocket_layout_queue_of(layout, "k"), rocket_layout_queue_of(later, "k")};
    g_assert(queues[0].id == queues[1].id && (queues[0].broker == NULL) == (queues[1].broker == NULL));
    g_assert(queues[0].broker == NULL || strcmp(queues[0].broker->name, queues[1].broker->name) == 0);
    rocket_layout_free(later);

    rocket_layout_plan(layout);
    check_queues(layout);
    rocket_layout_free(layout);
}
