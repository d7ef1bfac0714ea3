#include "daemon/vetting.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/error.h"
#include "store/schema.h"

struct Vetting {
    Config *config;
    GPtrArray *names;
    GPtrArray *dbs; /* one for each name */
    GError *error;
    GThread *thread;
    int fd;
};

static void vetting_free(Vetting *vetting)
{
    if (vetting->fd >= 0)
        close(vetting->fd);
    g_ptr_array_unref(vetting->dbs);
    g_ptr_array_unref(vetting->names);
    config_unref(vetting->config);
    g_free(vetting);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Vetting, vetting_free)

static void *try_each(void *data)
{
    Vetting *vetting = data;
    for (guint i = 0; i < vetting->dbs->len && vetting->error == NULL; i++) {
        Db *db = vetting->dbs->pdata[i];
        int64_t installation = 0;
        if (!schema_check(db, &installation, &vetting->error) || !schema_check_journal(db, &vetting->error))
            g_prefix_error(&vetting->error, "database %s: ", (const char *)vetting->names->pdata[i]);
    }
    eventfd_write(vetting->fd, 1);
    return NULL;
}

static bool has_url(const Config *config, const char *url)
{
    for (guint i = 0; i < config->databases->len; i++) {
        if (g_str_equal(((const DatabaseConfig *)config->databases->pdata[i])->url, url))
            return true;
    }
    return false;
}

Vetting *vetting_start(const Config *current, Config *next, GError **error)
{
    g_autoptr(Vetting) vetting = g_new(Vetting, 1);
    *vetting = (Vetting){
        .config = config_ref(next),
        .names = g_ptr_array_new(),
        .dbs = g_ptr_array_new_with_free_func((GDestroyNotify)db_free),
    };
    vetting->fd = eventfd(0, EFD_CLOEXEC);
    if (vetting->fd < 0) {
        outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot check the databases: %s", g_strerror(errno));
        return NULL;
    }
    for (guint i = 0; i < next->databases->len; i++) {
        const DatabaseConfig *database = next->databases->pdata[i];
        if (has_url(current, database->url))
            continue;
        Db *db = db_new(database->url, DB_OPEN_EXISTING, error);
        if (db == NULL) {
            g_prefix_error(error, "database %s: ", database->name);
            return NULL;
        }
        g_ptr_array_add(vetting->names, database->name);
        g_ptr_array_add(vetting->dbs, db);
    }
    vetting->thread = g_thread_new("vetting", try_each, vetting);
    return g_steal_pointer(&vetting);
}

int vetting_fd(const Vetting *vetting)
{
    return vetting->fd;
}

void vetting_interrupt(Vetting *vetting)
{
    for (guint i = 0; i < vetting->dbs->len; i++)
        db_interrupt(vetting->dbs->pdata[i]);
}

Config *vetting_finish(Vetting *vetting, GError **error)
{
    g_thread_join(vetting->thread);
    Config *config = vetting->error == NULL ? config_ref(vetting->config) : NULL;
    if (config == NULL)
        g_propagate_error(error, vetting->error);
    vetting_free(vetting);
    return config;
}
