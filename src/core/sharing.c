#include "core/sharing.h"

#include <glib.h>
#include <stdint.h>

void sharing_plan(int *owners, size_t leases, size_t instances, size_t first, SharingMayHold may_hold, void *data)
{
    g_autofree size_t *loads = g_new0(size_t, instances + 1);
    for (size_t lease = 0; lease < leases; lease++) {
        if (owners[lease] != SHARING_NOBODY && may_hold((size_t)owners[lease], lease, data))
            loads[owners[lease]]++;
        else
            owners[lease] = SHARING_NOBODY;
    }
    /* The first pass places only what is free, so that nothing moves to make room for it. */
    bool moved = true;
    for (int pass = 0; moved; pass++) {
        moved = pass == 0;
        for (size_t lease = 0; lease < leases; lease++) {
            int owner = owners[lease];
            if (pass == 0 && owner != SHARING_NOBODY)
                continue;
            size_t to_beat = owner == SHARING_NOBODY ? SIZE_MAX : loads[owner] - 1;
            for (size_t i = 0; i < instances; i++) {
                size_t instance = (first + i) % instances;
                if (loads[instance] < to_beat && may_hold(instance, lease, data)) {
                    to_beat = loads[instance];
                    owners[lease] = (int)instance;
                }
            }
            if (owners[lease] == owner)
                continue;
            moved = true;
            loads[owners[lease]]++;
            if (owner != SHARING_NOBODY)
                loads[owner]--;
        }
    }
}
