/*
 * An instance's alerts: a thread for each database and one for each channel, so that none delays another. They need no
 * lease and share nothing with the relay. One thread calls these.
 */
#pragma once

#include "config/config.h"

/* The watchers and couriers of one config, checked but not started. */
typedef struct AlertCrew AlertCrew;

/* No network I/O. Errors are OUTBOX_ERROR_USAGE. */
AlertCrew *alert_crew_new(Config *config, GError **error);
void alert_crew_free(AlertCrew *crew);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AlertCrew, alert_crew_free)

typedef struct Alerting Alerting;

Alerting *alerting_new(const char *instance_name);

/* Takes the crew, and has it relieve the one at work. Does not wait. */
void alerting_switch(Alerting *alerting, AlertCrew *crew);

/* Takes a few seconds at most to send what is pending. What is left stays in the database. */
void alerting_finish(Alerting *alerting);

void alerting_free(Alerting *alerting);
