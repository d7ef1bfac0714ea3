#include "config/config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "config/setting.h"
#include "core/error.h"

typedef struct {
    Config config;
    GArray *owned;
} LoadedConfig;

static void owned_clear(void *data)
{
    const Owned *owned = data;
    owned->destroy(owned->data);
}

static void loaded_config_clear(void *loaded)
{
    g_array_unref(((LoadedConfig *)loaded)->owned);
}

Config *config_ref(Config *config)
{
    return g_atomic_rc_box_acquire(config);
}

void config_unref(Config *config)
{
    g_atomic_rc_box_release_full(config, loaded_config_clear);
}

static Config *config_read(Document *document, const Node *root, const char *directory, GError **error)
{
    LoadedConfig *loaded = g_atomic_rc_box_new0(LoadedConfig);
    loaded->owned = g_array_new(false, false, sizeof(Owned));
    g_array_set_clear_func(loaded->owned, owned_clear);
    g_autoptr(Config) config = &loaded->config;
    g_autoptr(GString) path = g_string_new(NULL);
    Reader reader = {document, config, loaded->owned, directory, path, .error = error};
    return reader_section(&reader, &CONFIG_SECTION, root, config) ? g_steal_pointer(&config) : NULL;
}

Config *config_parse(const char *file_name, const char *text, size_t length, GError **error)
{
    g_autoptr(Document) document = document_new();
    const Node *root = document_parse(document, file_name, text, length, error);
    g_autofree char *directory = g_path_get_dirname(file_name);
    return root != NULL ? config_read(document, root, strcmp(directory, ".") != 0 ? directory : NULL, error) : NULL;
}

/* Reads at most size bytes, since the path may name something endless. Returns errno's value, or 0. */
static int read_start_of_file(const char *path, char *text, size_t size, size_t *length)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return errno;
    *length = fread(text, 1, size, file);
    int failure = ferror(file) ? errno : 0;
    (void)fclose(file);
    return failure;
}

Config *config_load(const char *path, GError **error)
{
    g_autofree char *text = g_malloc(DOCUMENT_MAX_BYTES + 1);
    size_t length = 0;
    int failure = read_start_of_file(path, text, DOCUMENT_MAX_BYTES + 1, &length);
    if (failure == 0)
        return config_parse(path, text, length, error);
    /* A URL given in place of the file may hold a password. */
    outbox_fail(error, OUTBOX_ERROR_USAGE,
                "cannot read the config %s: %s\nhint: name a file with --config FILE, or a database with --db URL",
                strstr(path, "://") == NULL ? path : "file", g_strerror(failure));
    return NULL;
}

Config *config_from_urls(const char *database_url, const char *to_url, GError **error)
{
    g_autoptr(Document) document = document_new();
    Node *database = document_map(document, "url", document_scalar(document, "--db", database_url));
    Node *root = document_map(document, "databases", document_map(document, "default", database));
    if (to_url != NULL) {
        Node *sink = document_map(document, "url", document_scalar(document, "--to", to_url));
        document_map_add(document, root, "routes",
                         document_map(document, "default", document_map(document, "http", sink)));
    }
    Config *config = config_read(document, root, NULL, error);
    if (config != NULL)
        config->from_urls = true;
    return config;
}

/* Each entry starts with its name. */
static const void *find_named(const GPtrArray *entries, const char *name)
{
    for (size_t i = 0; i < entries->len; i++) {
        if (strcmp(*(char **)entries->pdata[i], name) == 0)
            return entries->pdata[i];
    }
    return NULL;
}

const DatabaseConfig *config_database(const Config *config, const char *name)
{
    return find_named(config->databases, name);
}

const RouteConfig *config_route(const Config *config, const char *name)
{
    return find_named(config->routes, name);
}

char **config_database_names(const Config *config)
{
    char **names = g_new0(char *, config->databases->len + 1);
    for (size_t i = 0; i < config->databases->len; i++)
        names[i] = g_strdup(((const DatabaseConfig *)config->databases->pdata[i])->name);
    return names;
}
