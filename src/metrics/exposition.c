#include "metrics/metric.h"

/* Without printf where it can be, which would take most of the time with a thousand routes. */
static void append_number(GString *text, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (value < 0 || value >= 0x1p63 || value != (double)(int64_t)value) {
        g_string_append(text, g_ascii_formatd(digits, sizeof digits, "%.15g", value));
        return;
    }
    char *first = digits + sizeof digits;
    int64_t rest = (int64_t)value;
    do {
        *--first = (char)('0' + rest % 10);
    } while ((rest /= 10) > 0);
    g_string_append_len(text, first, digits + sizeof digits - first);
}

static void append_label(GString *text, bool first, const char *name, const char *value)
{
    g_string_append_c(text, first ? '{' : ',');
    g_string_append(text, name);
    g_string_append(text, "=\"");
    for (; *value != '\0'; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(text, '"');
}

static void add_series(Exposition *out, const char *suffix, const char *const *values, const char *bound, double value)
{
    const Metric *metric = out->metric;
    GString *text = out->text;
    if (!out->introduced)
        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                               metric->type);
    out->introduced = true;
    g_string_append(text, metric->name);
    g_string_append(text, suffix);
    size_t count = 0;
    for (; metric->labels[count] != NULL; count++)
        append_label(text, count == 0, metric->labels[count], values[count]);
    if (bound != NULL)
        append_label(text, count++ == 0, "le", bound);
    g_string_append(text, count > 0 ? "} " : " ");
    append_number(text, value);
    g_string_append_c(text, '\n');
}

void exposition_add(Exposition *out, const char *const *values, double value)
{
    add_series(out, "", values, NULL, value);
}

void exposition_add_histogram(Exposition *out, const char *const *values, const Histogram *histogram,
                              const int64_t *bounds_us)
{
    g_autoptr(GString) bound = g_string_new(NULL);
    int64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        g_string_assign(bound, i < HISTOGRAM_BOUNDS ? "" : "+Inf");
        if (i < HISTOGRAM_BOUNDS)
            append_number(bound, (double)bounds_us[i] / SECOND);
        count += histogram->counts[i];
        add_series(out, "_bucket", values, bound->str, (double)count);
    }
    add_series(out, "_sum", values, NULL, (double)histogram->sum_ms / 1000);
    add_series(out, "_count", values, NULL, (double)count);
}

static void collect(Exposition *out, const Collector *collector)
{
    const Snapshot *snapshot = out->snapshot;
    const Config *config = snapshot->config;
    if (collector->once != NULL)
        collector->once(out);
    for (guint i = 0; collector->route != NULL && i < config->routes->len; i++) {
        const char *name = ((RouteConfig *)config->routes->pdata[i])->name;
        collector->route(out, name, meter_route(snapshot->meter, name));
    }
    for (guint i = 0; collector->feed != NULL && i < snapshot->feeds->len; i++)
        collector->feed(out, &g_array_index(snapshot->feeds, FeedFigures, i));
    for (guint i = 0; collector->database != NULL && i < config->databases->len; i++) {
        const Sample *sample = snapshot->samples[i];
        if (sample != NULL && sample->entry != NULL)
            collector->database(out, ((DatabaseConfig *)config->databases->pdata[i])->name, sample);
    }
}

char *metrics_text(const Snapshot *snapshot)
{
    GString *text = g_string_new(NULL);
    for (const Metric *metric = METRICS; metric->name != NULL; metric++)
        collect(&(Exposition){snapshot, text, metric}, &metric->collect);
    return g_string_free(text, false);
}

char *metrics_reference(void)
{
    GString *text = g_string_new("| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n");
    for (const Metric *metric = METRICS; metric->name != NULL; metric++) {
        g_autofree char *labels = g_strjoinv(", ", (char **)metric->labels);
        g_string_append_printf(text, "| `%s` | %s | %s | %s |\n", metric->name, metric->type, labels, metric->help);
    }
    return g_string_free(text, false);
}
