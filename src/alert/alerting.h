/*
 * An instance's alerts: a thread for each database and one for each channel, so that none delays another. They need no
 * lease and share nothing with the relay.
 */
#pragma once

#include "service/services.h"

/* Its last close takes a few seconds at most to send what is pending. What is left stays in the database. */
extern const ServiceType ALERT_SERVICE;

/* For a process that is to end at once: that close then sends nothing. */
void alerting_hurry(Services *services);
