/* The daemon's log: one line for each event, on standard error. Any thread. */
#pragma once

#include "config/config.h"

void logging_start(void);
void logging_set_format(LogFormat format);

/* Writes the lines that the rate limit has held back, once they are due. Cheap enough for every turn of a loop. */
void logging_tick(int64_t now_us);

/* Writes them now. */
void logging_flush(void);

/* Writes the error that ends the process if the log is JSON, so that every line is. False if it did not. */
bool logging_take_error(const GError *error);
