/* What an answer means for a delivery. */
#pragma once

#include "http/client.h"
#include "sink/sink.h"

/* How much of an answer's body judge_answer needs. */
size_t judge_wanted_bytes(const HttpSinkConfig *config);

/* Sets the delivery's outcome and all that goes with it. */
void judge_answer(const HttpSinkConfig *config, const HttpTarget *target, const HttpAnswer *answer, Delivery *delivery);
