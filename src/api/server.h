/* A listening socket with its thread and connections. It outlasts the configs that leave its address and TLS alone. */
#pragma once

#include "service/services.h"

typedef struct Server Server;

/* Binds and accepts nothing yet. It is `previous` (which may be NULL) if that will do, or shares its socket. */
Server *server_open(Services *services, const ApiConfig *settings, Server *previous, GError **error);

/* Serves with this config from now on. */
void server_start(Server *server, Config *config);

/* Once for each server_open. The last one stops accepting, and answers the calls that have begun. */
void server_close(Server *server);
