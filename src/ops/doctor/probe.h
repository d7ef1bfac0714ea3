/* Sends a test message twice through a route's own sink. It is stored nowhere. */
#pragma once

#include "ops/doctor/exam.h"

/* OUTBOX_ERROR_USAGE unless each probe names an HTTP route, and the test message is one that could be enqueued. */
bool probe_check_request(const Config *config, const DoctorRequest *request, GError **error);

/* The check. */
bool probe_route(Exam *exam, GError **error);
