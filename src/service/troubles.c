#include "service/troubles.h"

#include <glib.h>

#include "core/units.h"

struct Troubles {
    GMutex lock;
    GHashTable *by_name;
};

Troubles *troubles_new(void)
{
    Troubles *troubles = g_new0(Troubles, 1);
    troubles->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return troubles;
}

void troubles_free(Troubles *troubles)
{
    g_hash_table_unref(troubles->by_name);
    g_mutex_clear(&troubles->lock);
    g_free(troubles);
}

static Trouble *trouble_of(Troubles *troubles, const char *name)
{
    if (!g_hash_table_contains(troubles->by_name, name))
        g_hash_table_insert(troubles->by_name, g_strdup(name), g_new0(Trouble, 1));
    return g_hash_table_lookup(troubles->by_name, name);
}

void troubles_note(Troubles *troubles, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&troubles->lock);
    Trouble *trouble = trouble_of(troubles, name);
    int64_t now_us = g_get_monotonic_time();
    *trouble = (Trouble){now_us < trouble->ends_at_us ? trouble->since_us : now_us, NEVER};
}

void troubles_end(Troubles *troubles, const char *name, int64_t within_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&troubles->lock);
    Trouble *trouble = trouble_of(troubles, name);
    int64_t at_us = g_get_monotonic_time() + within_us;
    trouble->ends_at_us = MIN(trouble->ends_at_us, at_us);
}

Trouble troubles_read(Troubles *troubles, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&troubles->lock);
    return *trouble_of(troubles, name);
}
