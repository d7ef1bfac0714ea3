#include "core/sharing.h"
#include "random.h"

#define MAX_LEASES 40
#define MAX_INSTANCES 6

typedef struct {
    size_t leases, instances, first;
    bool allowed[MAX_INSTANCES][MAX_LEASES];
    int owners[MAX_LEASES];
} Cluster;

static bool may_hold(size_t instance, size_t lease, void *cluster)
{
    return ((const Cluster *)cluster)->allowed[instance][lease];
}

static Cluster any_cluster(int least_instances, bool same_configs)
{
    Cluster cluster = {between(0, MAX_LEASES), between(least_instances, MAX_INSTANCES), g_test_rand_int() & 0xffff};
    for (size_t lease = 0; lease < cluster.leases; lease++) {
        cluster.owners[lease] = between(SHARING_NOBODY, (int)cluster.instances - 1);
        for (size_t instance = 0; instance < cluster.instances; instance++)
            cluster.allowed[instance][lease] = same_configs || one_in(2);
    }
    return cluster;
}

/* Returns how many leases got another owner. */
static int plan(Cluster *cluster)
{
    Cluster before = *cluster;
    sharing_plan(cluster->owners, cluster->leases, cluster->instances, cluster->first, may_hold, cluster);
    int moved = 0;
    for (size_t lease = 0; lease < cluster->leases; lease++)
        moved += before.owners[lease] != cluster->owners[lease];
    return moved;
}

static int load(const Cluster *cluster, size_t instance)
{
    int count = 0;
    for (size_t lease = 0; lease < cluster->leases; lease++)
        count += cluster->owners[lease] == (int)instance;
    return count;
}

static void the_plan_is_allowed_even_and_stable(void)
{
    Cluster cluster = any_cluster(0, one_in(2));
    plan(&cluster);
    for (size_t lease = 0; lease < cluster.leases; lease++) {
        int owner = cluster.owners[lease];
        g_assert_true(owner == SHARING_NOBODY || cluster.allowed[owner][lease]);
        for (size_t other = 0; other < cluster.instances; other++) {
            if (!cluster.allowed[other][lease])
                continue;
            g_assert_cmpint(owner, !=, SHARING_NOBODY);
            g_assert_cmpint(load(&cluster, (size_t)owner), <=, load(&cluster, other) + 1);
        }
    }
    g_assert_cmpint(plan(&cluster), ==, 0);
}

static void only_the_leases_of_one_that_leaves_move(void)
{
    Cluster cluster = any_cluster(1, true);
    plan(&cluster);
    int leaver = between(0, (int)cluster.instances - 1);
    int held = load(&cluster, (size_t)leaver);
    memset(cluster.allowed[leaver], 0, sizeof cluster.allowed[leaver]);
    g_assert_cmpint(plan(&cluster), ==, held);
}

/* Each instance only gives up its own leases and takes free ones, at a time of its own. */
static void instances_that_act_alone_come_to_rest(void)
{
    Cluster cluster = any_cluster(1, one_in(2));
    for (int beats = 0;; beats++) {
        Cluster planned = cluster;
        if (plan(&planned) == 0)
            return;
        g_assert_cmpint(beats, <, 1000);
        int self = between(0, (int)cluster.instances - 1);
        for (size_t lease = 0; lease < cluster.leases; lease++) {
            int *owner = &cluster.owners[lease];
            if (*owner == self && planned.owners[lease] != self)
                *owner = SHARING_NOBODY;
            else if (*owner == SHARING_NOBODY && planned.owners[lease] == self)
                *owner = self;
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    property_add("/sharing/the-plan-is-allowed-even-and-stable", the_plan_is_allowed_even_and_stable);
    property_add("/sharing/only-the-leases-of-one-that-leaves-move", only_the_leases_of_one_that_leaves_move);
    property_add("/sharing/instances-that-act-alone-come-to-rest", instances_that_act_alone_come_to_rest);
    return g_test_run();
}
