/* Runs a relay in this process: its threads, its signals and its log. */
#pragma once

#include "config/config.h"

typedef struct {
    Config *config;
    const char *config_path; /* what SIGHUP reads again; NULL without a file */
    bool drain;
} DaemonOptions;

/* Returns once the relay has stopped. Call it before any thread is started. */
bool daemon_run(const DaemonOptions *options, GError **error);
