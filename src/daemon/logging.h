/* The daemon's log: one line for each event, on standard error. */
#pragma once

void logging_start(void);
