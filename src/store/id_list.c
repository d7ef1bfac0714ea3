#include "store/id_list.h"

typedef struct {
    GArray *args; /* its closing zeros are DB_ARG_END */
    GString *condition;
    GString *joined;
} Binding;

static void binding_clear(Binding *binding)
{
    g_array_unref(binding->args);
    g_string_free(binding->condition, true);
    g_string_free(binding->joined, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Binding, binding_clear)

static Binding bind_ids(const Db *db, const GPtrArray *ids, const DbArg *others)
{
    GArray *args = g_array_set_size(g_array_new(true, true, sizeof(DbArg)), 1);
    for (; others != NULL && others->type != DB_ARG_END; others++)
        g_array_append_vals(args, others, 1);

    GString *condition = g_string_new(NULL);
    GString *joined = g_string_new(NULL);
    if (db_traits(db)->dialect == DB_POSTGRES) {
        for (guint i = 0; i < ids->len; i++)
            g_string_append(i > 0 ? g_string_append_c(joined, ' ') : joined, ids->pdata[i]);
        g_array_append_vals(args, DB_ARGS(db_text(joined->str)), 1);
        /* As a subquery, it spares the planner an estimate for each id. */
        g_string_printf(condition, "= ANY (CAST((SELECT string_to_array($%u, ' ')) AS TEXT[]))", args->len);
    } else {
        for (guint i = 0; i < ids->len; i++) {
            g_array_append_vals(args, DB_ARGS(db_text(ids->pdata[i])), 1);
            g_string_append_printf(condition, "%s$%u", i > 0 ? "," : "IN (", args->len);
        }
        g_string_append_c(condition, ')');
    }
    g_array_index(args, DbArg, 0) = db_sql(condition->str);
    return (Binding){args, condition, joined};
}

DbRows *id_list_run(Db *db, const DbQuery *query, const GPtrArray *ids, const DbArg *others, GError **error)
{
    g_auto(Binding) binding = bind_ids(db, ids, others);
    return db_run(db, query, &g_array_index(binding.args, DbArg, 0), error);
}

int64_t id_list_change(Db *db, const DbQuery *query, const GPtrArray *ids, const DbArg *others, GError **error)
{
    g_auto(Binding) binding = bind_ids(db, ids, others);
    return db_change(db, query, &g_array_index(binding.args, DbArg, 0), error);
}

GPtrArray *id_list_of(const DbRows *rows)
{
    GPtrArray *ids = g_ptr_array_sized_new((guint)db_rows_count(rows));
    for (size_t row = 0; row < db_rows_count(rows); row++)
        g_ptr_array_add(ids, (char *)db_rows_text(rows, row, 0));
    return ids;
}
