/* What a seed decides before its run starts: the sizes, the latencies and the configs. */
#include "world.h"

static const char *const FILTERS[] = {"'#'", "'#'", "a.*", "a.x, b.x", "'*.x'", "a.y, 'b.#'"};

static void write_limits(GString *yaml, const Scenario *scenario, int64_t least_concurrency, bool express)
{
    bool light = scenario->load == LOAD_LIGHT;
    int64_t concurrency = express || !light ? 64 : ONE_OF(1, 2, 3, 8, scenario->deploys ? 1 : 64);
    g_string_append_printf(yaml, ", concurrency: %ld, throttle: %s", MAX(concurrency, least_concurrency),
                           express || chance(0.4) ? "false" : "true");
    if (!express && chance(0.25))
        g_string_append_printf(yaml, ", rate_limit: %ld", light ? ONE_OF(15, 40, 200) : 3000);
    if (!express && chance(0.15))
        g_string_append_printf(yaml, ", expire_after: %ldms", between(300, 6000));
}

static void write_route(GString *yaml, const Scenario *scenario, int route)
{
    bool from_both = scenario->databases > 1 && chance(0.6);
    int64_t shards = scenario->load == LOAD_LIGHT ? ONE_OF(1, 1, 2, 3, 5) : ONE_OF(1, 1, 2);
    const char *from = from_both ? "d0, d1" : route % scenario->databases == 0 ? "d0" : "d1";
    const char *topics = FILTERS[scenario->load == LOAD_LIGHT ? between(0, G_N_ELEMENTS(FILTERS) - 1) : 0];
    g_string_append_printf(yaml, "  r%d: {from: [%s], topics: [%s], shards: %ld", route, from, topics, shards);
    g_string_append_printf(yaml, ", on_dead: %s", chance(0.3) ? "continue" : "hold");
    g_string_append_printf(yaml, ", start: %s", chance(0.5) ? "head" : "earliest");
    g_string_append_printf(yaml, ", http: {url: 'http://sink.invalid/', batch: %ld", ONE_OF(1, 1, 1, 2, 7, 50));
    g_string_append_printf(yaml, ", timeout: %ldms}", ONE_OF(300, 1500, 4000));
    g_string_append_printf(yaml, ", retry: {backoff: [%ldms, 700ms]", ONE_OF(1, 30, 400, 1500));
    g_string_append_printf(yaml, ", max_retries: %ld}", ONE_OF(0, 1, 2, 4));
    write_limits(yaml, scenario, shards * (from_both ? 2 : 1), scenario->express[route]);
    g_string_append(yaml, "}\n");
}

/* A later generation adds, leaves out or rewrites routes; `lines` has what each was before. */
static Config *next_config(const Scenario *scenario, GString *const *lines)
{
    g_autoptr(GString) yaml = g_string_new("databases:\n");
    /* Under another URL it is a new database to the relay, which must leave the old one. */
    for (int i = 0; i < scenario->databases; i++)
        g_string_append_printf(yaml, "  d%d: {url: 'sqlite:%ld'}\n", i, ONE_OF(1, 1, 1, 1, 2));
    g_string_append_printf(yaml, "retention: {log: %lds%s}\nroutes:\n", ONE_OF(0, 2, 3600),
                           scenario->forgets ? ", archive: 3s, dead: 2s" : "");
    for (int route = 0; route < scenario->routes; route++) {
        if (lines[route]->len == 0 || chance(0.5))
            write_route(g_string_truncate(lines[route], 0), scenario, route);
        if (route == 0 || chance(0.8))
            g_string_append(yaml, lines[route]->str);
    }
    trace("config:\n%s", yaml->str);
    g_autoptr(GError) error = NULL;
    Config *config = config_parse("simulated.yaml", yaml->str, yaml->len, &error);
    REQUIRE(config != NULL, "bug: %s", error->message);
    return config;
}

static void choose_load(Scenario *scenario, uint32_t seed)
{
    /* In turn, so that even a few dozen seeds have each. */
    static const Load LOADS[60] = {[5] = LOAD_MANY, [15] = LOAD_HOT_KEY, [25] = LOAD_HEAVY};
    scenario->load = LOADS[seed % G_N_ELEMENTS(LOADS)];
    scenario->keys = (int)ONE_OF(1, 3, 10, 40);
    scenario->messages = (int)between(20, 200);
    scenario->odd_messages = (double)ONE_OF(0, 3, 10, 25) / 100;
    if (scenario->load == LOAD_HEAVY) {
        scenario->messages = (int)between(60, 90);
    } else if (scenario->load != LOAD_LIGHT) {
        scenario->keys = (int)ONE_OF(50, 300, 5000);
        scenario->messages = scenario->load == LOAD_HOT_KEY ? 7000 : (int)ONE_OF(6000, 13000);
        scenario->odd_messages /= 100;
    }
}

void scenario_choose(Scenario *scenario, uint32_t seed)
{
    choose_load(scenario, seed);
    bool hot = scenario->load == LOAD_HOT_KEY;
    scenario->calm = chance(hot ? 0.6 : 0.25);
    scenario->deploys = scenario->calm && !hot && chance(0.5);
    bool light = scenario->load == LOAD_LIGHT;
    scenario->databases = light && chance(0.2) ? 2 : 1;
    scenario->processes = (int)ONE_OF(1, 2, 2, 2, 3, 3, MAX_PROCESSES);
    scenario->late_commits = !hot && chance(0.5);
    scenario->forgets = chance(0.15);
    scenario->command_gap_us = ONE_OF(NEVER, 300 * MILLISECOND, 1500 * MILLISECOND);
    scenario->statement_us = ONE_OF(300, 3000, 8000, 15000);
    scenario->request_us = !light              ? (hot ? 16000 : 2000)
                           : scenario->deploys ? 280000
                                               : ONE_OF(500, 10000, 60000, 280000);
    scenario->storm_us = between(4, 14) * SECOND;
    scenario->fault_gap_us = ONE_OF(300, 800, 2000) * MILLISECOND;
    trace("calm %d, load %d: %d messages on %d keys, %d processes, late commits %d, statements of %ld us",
          scenario->calm, scenario->load, scenario->messages, scenario->keys, scenario->processes,
          scenario->late_commits, scenario->statement_us);

    scenario->routes = (int)between(1, light ? MAX_ROUTES : 2);
    GString *lines[MAX_ROUTES];
    for (int route = 0; route < MAX_ROUTES; route++) {
        scenario->express[route] = scenario->calm && !scenario->deploys && (hot || chance(0.6));
        lines[route] = g_string_new(NULL);
    }
    for (int i = 0; i < GENERATIONS; i++)
        scenario->configs[i] =
            i > 0 && scenario->calm ? config_ref(scenario->configs[0]) : next_config(scenario, lines);
    for (int route = 0; route < MAX_ROUTES; route++)
        g_string_free(lines[route], true);
}

void scenario_clear(Scenario *scenario)
{
    for (int i = 0; i < GENERATIONS; i++)
        config_unref(scenario->configs[i]);
}
