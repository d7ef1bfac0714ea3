#pragma once

#include "service/committer.h"
#include "service/services.h"

/* The committers behind api_submit. */
extern const ServiceType API_COMMIT_SERVICE;

/* The server. It hands calls to other services, so it comes after them. */
extern const ServiceType API_SERVICE;

/* Gives the write to the API's committer for that database, and fails as committer_submit does. */
bool api_submit(Services *services, const char *database, Write *write, GError **error);
