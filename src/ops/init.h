/* Sets up the tables. `database` names one of the config's, or is NULL for all. */
#pragma once

#include "ops/databases.h"

/* As databases_each; an entry has "changed". */
Result *init_install(const Config *config, const char *database, GError **error);

/* The SQL for the tables, the rights or both, without connecting. Free with g_free. */
char *init_sql(const Config *config, const char *database, bool tables, bool grants, GError **error);
