#include "ops/doctor/sightings.h"

#include <inttypes.h>

static const char *const RIGHTS_TO_SEE[] = {
    [DB_POSTGRES] = "grant the account pg_read_all_stats, and keep track_activities on",
    [DB_MYSQL] = "grant the account PROCESS, and on MySQL XA_RECOVER_ADMIN; if it has them, look again later",
};

bool sightings_judge(Exam *exam, const Lookout *lookout, int64_t limit_us, GError **error)
{
    DbDialect dialect = db_traits(exam->db)->dialect;
    g_auto(Sighting) sighting = {0};
    g_autoptr(GError) failure = NULL;
    if (!lookout->look(exam->db, limit_us, &sighting, &failure)) {
        if (g_error_matches(failure, DB_ERROR, DB_ERROR_FAILED))
            return exam_find_error(exam, VERDICT_NOT_CHECKED, RIGHTS_TO_SEE[dialect], failure);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    g_autofree char *limit = exam_duration(limit_us);
    g_autofree char *age = exam_duration(sighting.age_us);
    if (sighting.count > 0)
        return exam_find(exam, VERDICT_FAIL, lookout->fixes[dialect],
                         "transactions %s for %s or more: %" PRId64 "; %s for %s", lookout->state, limit,
                         sighting.count, sighting.oldest, age);
    if (sighting.unseen != NULL)
        return exam_find(exam, VERDICT_NOT_CHECKED, RIGHTS_TO_SEE[dialect], "%s", sighting.unseen);
    return exam_pass(exam, "at this moment no transaction has been %s for %s", lookout->state, limit);
}
