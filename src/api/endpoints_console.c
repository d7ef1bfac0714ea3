/* The console's files, from web/. They hold no data, so they need no token. */
#include "api/call.h"
#include "console_files.h"

typedef struct {
    const char *name;
    const char *content;
    size_t size;
} File;

static const File FILES[] = {EMBEDDED_FILES};

static const struct {
    const char *suffix;
    const char *media_type;
} MEDIA_TYPES[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* Trusted types with no policy make the browser refuse any text as markup. */
static const char POLICY[] = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                             "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

// clang-format off
static const char *const HEADERS[] = {
    "Content-Security-Policy", POLICY,
    "X-Content-Type-Options", "nosniff",
    "Referrer-Policy", "no-referrer",
    NULL,
};
// clang-format on

static const char *media_type_of(const File *file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(MEDIA_TYPES); i++) {
        if (g_str_has_suffix(file->name, MEDIA_TYPES[i].suffix))
            return MEDIA_TYPES[i].media_type;
    }
    g_assert_not_reached();
}

static void serve(ApiCall *call, const char *name)
{
    for (const File *file = FILES; file < FILES + G_N_ELEMENTS(FILES); file++) {
        if (g_str_equal(file->name, name)) {
            api_answer_bytes(call, 200, media_type_of(file), g_bytes_new_static(file->content, file->size), HEADERS);
            return;
        }
    }
    api_refuse(call, 404, "the console has no such file");
}

static void serve_page(ApiCall *call)
{
    serve(call, "index.html");
}

static void serve_file(ApiCall *call)
{
    serve(call, api_text(call, "file"));
}

static const ApiField FILE_FIELDS[] = {{"file", API_TEXT, "Its name.", .required = true}, {0}};

const ApiEndpoint CONSOLE_ENDPOINTS[] = {
    {"GET", "/", .handle = serve_page, .needs_no_token = true},
    {"GET", "/console/{file}", .handle = serve_file, .fields = FILE_FIELDS, .needs_no_token = true},
    {0},
};
