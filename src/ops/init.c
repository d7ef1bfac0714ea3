#include "ops/init.h"

#include "core/error.h"
#include "store/schema.h"

static bool install(Db *db, G_GNUC_UNUSED const DatabaseConfig *database, Result *entry, G_GNUC_UNUSED const void *data,
                    GError **error)
{
    bool changed = false;
    if (!schema_install(db, &changed, error))
        return false;
    result_set_bool(entry, "changed", changed);
    return true;
}

Result *init_install(const Config *config, const char *database, GError **error)
{
    return databases_each(config, database, DB_OPEN_CREATE, install, NULL, error);
}

static bool dialect_of(const DatabaseConfig *database, DbDialect *dialect, GError **error)
{
    g_autoptr(Db) db = database != NULL ? databases_open(database, DB_OPEN_EXISTING, error) : NULL;
    if (db != NULL)
        *dialect = db_traits(db)->dialect;
    return db != NULL;
}

static bool shared_dialect(const Config *config, DbDialect *dialect, GError **error)
{
    for (size_t i = 0; i < config->databases->len; i++) {
        DbDialect previous = *dialect;
        if (!dialect_of(config->databases->pdata[i], dialect, error))
            return false;
        if (i > 0 && *dialect != previous)
            return outbox_fail(error, OUTBOX_ERROR_USAGE,
                               "the config's databases need different SQL\nhint: add --database NAME");
    }
    return true;
}

char *init_sql(const Config *config, const char *database, bool tables, bool grants, GError **error)
{
    DbDialect dialect = DB_POSTGRES;
    if (database != NULL ? !dialect_of(databases_pick(config, database, error), &dialect, error)
                         : !shared_dialect(config, &dialect, error))
        return NULL;
    g_autofree char *tables_sql = tables ? schema_print(dialect) : g_strdup("");
    g_autofree char *grants_sql = grants ? schema_print_grants(dialect) : g_strdup("");
    return g_strconcat(tables_sql, tables && grants ? "\n" : "", grants_sql, NULL);
}
