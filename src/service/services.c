#include "service/services.h"

#include <pthread.h>
#include <stdatomic.h>

struct ServiceSet {
    Services *services;
    Config *config; /* NULL in the set that follows the last */
    void *states[]; /* in the order of the types; NULL where one is not wanted */
};

struct Services {
    const ServiceType *const *types;
    size_t count;
    const ServiceHost *host;
    GThreadPool *switcher;         /* of one thread, since closing may have to wait */
    ServiceSet *newest;            /* the control thread's view; the switcher may not have reached it */
    ServiceSet *started;           /* the switcher's */
    _Atomic int64_t busy_since_us; /* the control thread; or 0 */
    pthread_rwlock_t lock;
    void **at_work; /* under the lock */
};

static ServiceSet *set_new(Services *services, Config *config)
{
    ServiceSet *set = g_malloc0(sizeof *set + services->count * sizeof(void *));
    set->services = services;
    set->config = config != NULL ? config_ref(config) : NULL;
    return set;
}

static void close_state(ServiceSet *set, size_t i)
{
    if (set->states[i] != NULL)
        set->services->types[i]->close(g_steal_pointer(&set->states[i]));
}

void service_set_free(ServiceSet *set)
{
    for (size_t i = set->services->count; i-- > 0;)
        close_state(set, i);
    g_clear_pointer(&set->config, config_unref);
    g_free(set);
}

static void publish(Services *services, size_t i, void *state)
{
    pthread_rwlock_wrlock(&services->lock);
    services->at_work[i] = state;
    pthread_rwlock_unlock(&services->lock);
}

static void start_states(ServiceSet *set, bool taking_turns)
{
    Services *services = set->services;
    for (size_t i = 0; i < services->count; i++) {
        if (set->states[i] != NULL && services->types[i]->takes_turns == taking_turns) {
            if (services->types[i]->start != NULL)
                services->types[i]->start(set->states[i]);
            publish(services, i, set->states[i]);
        }
    }
}

static void relieve(void *next, void *data)
{
    Services *services = data;
    g_autoptr(ServiceSet) old = services->started;
    ServiceSet *set = services->started = next;
    start_states(set, false);
    /* Last first, so that a service can use the earlier ones to finish. */
    for (size_t i = services->count; i-- > 0;) {
        if (services->at_work[i] == old->states[i])
            publish(services, i, NULL);
        close_state(old, i);
    }
    start_states(set, true);
}

Services *services_new(const ServiceType *const *types, const ServiceHost *host)
{
    Services *services = g_new(Services, 1);
    *services = (Services){.types = types, .host = host, .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    while (types[services->count] != NULL)
        services->count++;
    services->at_work = g_new0(void *, services->count);
    services->newest = services->started = set_new(services, NULL);
    services->switcher = g_thread_pool_new(relieve, services, 1, true, NULL);
    return services;
}

ServiceSet *services_open(Services *services, Config *config, GError **error)
{
    g_autoptr(ServiceSet) set = set_new(services, config);
    for (size_t i = 0; i < services->count; i++) {
        const ServiceType *type = services->types[i];
        if ((type->is_wanted == NULL || type->is_wanted(config)) &&
            (set->states[i] = type->open(services, config, services->newest->states[i], error)) == NULL)
            return NULL;
    }
    return g_steal_pointer(&set);
}

void services_switch(Services *services, ServiceSet *set)
{
    services->newest = set != NULL ? set : set_new(services, NULL);
    g_thread_pool_push(services->switcher, services->newest, NULL);
}

void services_free(Services *services)
{
    services_switch(services, NULL);
    g_thread_pool_free(services->switcher, false, true);
    service_set_free(services->started);
    pthread_rwlock_destroy(&services->lock);
    g_free(services->at_work);
    g_free(services);
}

void services_note_control(Services *services, bool busy)
{
    atomic_store_explicit(&services->busy_since_us, busy ? g_get_monotonic_time() : 0, memory_order_relaxed);
}

int64_t services_control_busy_us(const Services *services)
{
    int64_t since_us = services->busy_since_us;
    return since_us != 0 ? g_get_monotonic_time() - since_us : 0;
}

const ServiceHost *services_host(const Services *services)
{
    return services->host;
}

void *services_hold(Services *services, const ServiceType *type)
{
    pthread_rwlock_rdlock(&services->lock);
    for (size_t i = 0; i < services->count; i++) {
        if (services->types[i] == type)
            return services->at_work[i];
    }
    return NULL;
}

void services_let_go(Services *services)
{
    pthread_rwlock_unlock(&services->lock);
}
