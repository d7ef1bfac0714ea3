/* The `transactions` section of the config. */
#pragma once

#include "config/config.h"

typedef struct {
    HttpEndpoint endpoint;
    GPtrArray *secrets; /* GBytes */
    char *name;         /* or NULL */
} ServiceBranchConfig;

/* Either a database and statements, or a service. */
typedef struct {
    char *database;
    GPtrArray *statements; /* StatementConfig */
    ServiceBranchConfig *http;
} BranchConfig;

typedef struct {
    char *name;
    GPtrArray *branches; /* BranchConfig; no database or service is there twice */
} DefinitionConfig;

typedef struct TransactionsConfig {
    char *database;         /* that has the log */
    GPtrArray *definitions; /* DefinitionConfig */
    int64_t timeout_us;
    int64_t connections;
    int64_t max_pending;
} TransactionsConfig;
