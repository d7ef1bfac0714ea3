/*
 * Services are the parts of a daemon that work beside the relay, on threads of their own. Each config gets new states
 * of them, so a service never sees its config change.
 */
#pragma once

#include "config/config.h"
#include "service/troubles.h"

typedef struct Services Services;
typedef struct Meter Meter; /* what the relay has sent */

/* What the daemon lends to all its services. */
typedef struct {
    const char *instance_name;
    Meter *meter;
    Troubles *troubles;
} ServiceHost;

typedef struct {
    bool (*is_wanted)(const Config *config); /* NULL if it always is */

    /*
     * On the control thread: checks and builds, waits for no network I/O, and starts nothing, since the config may yet
     * be turned down. The config outlives the state. `previous` is the state that this one is to replace, or NULL; it
     * may be at work on other threads, and is only for sharing what must outlast a reload, such as a listening socket.
     */
    void *(*open)(Services *services, Config *config, void *previous, GError **error);

    void (*start)(void *state); /* or NULL */

    /* Ends the work that it has accepted, within a bounded time, and frees the state, which may not have started. */
    void (*close)(void *state);

    /* It starts only once the state that it replaces has closed. Otherwise it starts first, and leaves no gap. */
    bool takes_turns;
} ServiceType;

/* The states for one config. */
typedef struct ServiceSet ServiceSet;

/*
 * These are for the control thread. `types` ends with NULL; a service may use those before it. They start and close on
 * one thread, so a slow one delays the others.
 */
Services *services_new(const ServiceType *const *types, const ServiceHost *host);
ServiceSet *services_open(Services *services, Config *config, GError **error);
void service_set_free(ServiceSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServiceSet, service_set_free)

/* Takes the set and puts it to work in the background, in place of the last one. NULL only closes that. */
void services_switch(Services *services, ServiceSet *set);

/* Closes what is at work, and waits for that. */
void services_free(Services *services);

/* The control thread goes to work, or back to waiting. */
void services_note_control(Services *services, bool busy);

/* The rest is for any thread. How long the control thread has been at work without a break: */
int64_t services_control_busy_us(const Services *services);

const ServiceHost *services_host(const Services *services);

/*
 * The state of a service that is at work, or NULL. It stays open until services_let_go, which is due in either case.
 * Hold it only to hand work over: a reload waits.
 */
void *services_hold(Services *services, const ServiceType *type);
void services_let_go(Services *services);
