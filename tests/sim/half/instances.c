/* What half_service.c and half_reconciler.c do on threads, one step at a time. Between two steps, an instance may die.
 */
#include "parts.h"

#define HOLD_US SECOND

typedef struct {
    int life; /* rises with each death; what was begun in an earlier one is dropped */
    GPtrArray *waiting;
    HalfRound *round;
    bool round_is_asked;
    Timer reconciler;
} Instance;

typedef struct {
    HalfChange change;
    Order *order;
    HalfAction action;
    Instance *instance;
    int life;
    bool asked;
} Call;

static Instance instances[INSTANCES];

static void call_free(void *call)
{
    cast.pending--;
    g_free(call);
}

static void enqueue(void *data);

static void ask_database(void *data)
{
    Call *call = data;
    call->asked = true;
    if (call->life == call->instance->life && half_cancel_ask(&call->change, cast.shop, NEVER, NULL) && !has_fault())
        after(some_time(), enqueue, call);
    else
        call_free(call);
}

static void commit_waiting(void *data)
{
    Instance *instance = data;
    g_autoptr(GPtrArray) calls = instance->waiting;
    instance->waiting = g_ptr_array_new();
    g_autofree HalfChange *changes = g_new(HalfChange, calls->len);
    for (guint i = 0; i < calls->len; i++)
        changes[i] = ((Call *)calls->pdata[i])->change;
    bool is_known = half_commit(cast.home, changes, calls->len, NULL) && !has_fault();
    trace("a commit of %u calls is %s", calls->len, is_known ? "known" : "unknown");
    audit_releases();
    for (guint i = 0; i < calls->len; i++) {
        Call *call = calls->pdata[i];
        call->change = changes[i];
        if (is_known && call->change.answer == HALF_ASK_DATABASE) {
            after(some_time(), ask_database, call);
            continue;
        }
        if (call->asked)
            half_cancel_conclude(&call->change);
        if (is_known)
            application_hear(call->order, call->action, &call->change);
        call_free(call);
    }
}

static void enqueue(void *data)
{
    Call *call = data;
    Instance *instance = call->instance;
    if (call->life != instance->life) {
        call_free(call);
        return;
    }
    if (instance->waiting->len == 0)
        after(between(1, 100 * MILLISECOND), commit_waiting, instance);
    g_ptr_array_add(instance->waiting, call);
}

void instance_call(Order *order, HalfAction action)
{
    Instance *instance = &instances[between(0, INSTANCES - 1)];
    Call call = {{order->id, {action, HALF_BY_CALLER, 1, order->has_decision_row, .policy = cast.policy}},
                 order,
                 action,
                 instance,
                 instance->life};
    if (action == HALF_RESERVE) {
        call.change.message = &order->message;
        g_strlcpy(call.change.checker, order->has_decision_row ? OWN_CHECKER : WEB_CHECKER, sizeof call.change.checker);
    }
    cast.pending++;
    after(some_time(), enqueue, g_memdup2(&call, sizeof call));
}

static void ask(HalfRound *round)
{
    if (half_checker_database(round->changes[0].checker) != NULL) {
        half_round_ask_database(round, cast.shop, NEVER, has_fault() ? 0 : NEVER);
        return;
    }
    for (size_t i = 0; i < round->count; i++) {
        g_auto(CalleeAnswer) answer = application_answer_check(round->changes[i].id);
        half_round_hear(round, i, &answer);
    }
}

static void reconcile(void *data)
{
    Instance *instance = data;
    if (instance->round == NULL) {
        const char *checker = chance(0.5) ? OWN_CHECKER : WEB_CHECKER;
        instance->round = half_round_claim(cast.home, &cast.policy, checker, HOLD_US, chance(0.5), NULL);
        instance->round_is_asked = false;
        if (instance->round != NULL && (instance->round->count == 0 || has_fault()))
            g_clear_pointer(&instance->round, half_round_free);
    } else if (!instance->round_is_asked) {
        ask(instance->round);
        instance->round_is_asked = true;
    } else {
        g_autoptr(HalfRound) round = g_steal_pointer(&instance->round);
        bool recorded = half_round_record(round, cast.home, NULL);
        trace("%zu checks, %zu failed, recorded: %d", round->count, half_round_failures(round), recorded);
        audit_releases();
    }
    timer_set_in(&instance->reconciler, some_time());
}

static void lose_work(Instance *instance)
{
    instance->life++;
    while (instance->waiting->len > 0)
        call_free(g_ptr_array_steal_index(instance->waiting, 0));
    g_clear_pointer(&instance->round, half_round_free);
}

void instance_kill_one(void)
{
    int64_t index = between(0, INSTANCES - 1);
    trace("instance %ld dies", index);
    lose_work(&instances[index]);
}

void instances_begin(void)
{
    for (Instance *instance = instances; instance < instances + INSTANCES; instance++) {
        *instance = (Instance){.waiting = g_ptr_array_new(), .reconciler = world_timer(reconcile, instance)};
        timer_set_in(&instance->reconciler, some_time());
    }
}

void instances_end(void)
{
    for (Instance *instance = instances; instance < instances + INSTANCES; instance++)
        timer_cancel(&instance->reconciler);
    world_run_for(SECOND);
    for (Instance *instance = instances; instance < instances + INSTANCES; instance++) {
        lose_work(instance);
        g_ptr_array_unref(instance->waiting);
    }
}
