#include "ops/erase.h"

#include "store/erasure.h"
#include "store/half_removal.h"

static bool erase_there(Site *site, const void *key, GError **error)
{
    g_auto(HalfErasure) halves = {key, site->task->dry_run};
    bool going = true;
    while (going && !halves.done)
        going = site_rest(site, halves.dry_run ? "checked" : "erased", halves.erased, error) &&
                half_erasure_step(&halves, site->db, error);
    g_auto(Erasure) erasure = {key, site->installation, site->task->dry_run, halves.erased};
    while (going && !erasure.done)
        going = site_rest(site, erasure.dry_run ? "checked" : "erased", erasure.erased, error) &&
                erasure_step(&erasure, site->db, error);
    result_set_int(site->entry, "erased", erasure.erased);
    result_set_int(site->entry, "discarded", erasure.discarded);
    return going;
}

Result *erase_key(const Task *task, const char *key, GError **error)
{
    return task_check_text("key", key, error) ? task_run(task, erase_there, key, NULL, error) : NULL;
}
