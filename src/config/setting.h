/* How settings are declared (settings*.c) and read (reader.c). The kinds of value are in values.c. */
#pragma once

#include "config/config.h"
#include "config/document.h"

typedef struct Setting Setting;

typedef struct {
    Document *document;
    Config *config;         /* as far as it is read: settings are read in the order of their table */
    GArray *owned;          /* Owned: all that the config points to */
    const char *directory;  /* what relative paths start from; NULL for the working directory */
    GString *path;          /* of the setting being read, such as "routes.sms.http" */
    const Setting *setting; /* the same */
    GError **error;
} Reader;

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Owned;

/* Stores the node's value in the field, or fails. */
typedef bool (*ReadValue)(Reader *reader, const Node *node, void *field);

/* A map of settings, kept in one struct. */
typedef struct {
    const Setting *settings; /* ends with a NULL key */
    size_t size;             /* of the struct, where reading allocates it */
    ReadValue finish;        /* checks settings against each other; may be NULL */
    bool has_extensions;     /* keys that start with "x-" are ignored, as a home for anchors */
    const char *list_key;    /* the setting that a list in place of the map stands for; may be NULL */
} Section;

struct Setting {
    const char *key;
    ReadValue read;
    size_t offset;        /* of the field */
    const char *fallback; /* the default, as YAML; without one the field stays zero */
    bool required;
    int64_t min, max;           /* of a number or duration; a duration may be "forever" if max is NEVER */
    const char *const *choices; /* in the order of the field's enum, then NULL */
    const Section *section;
    bool is_kind;      /* one of several, of which its section takes exactly one */
    const char *lacks; /* the package that this build lacks for it */
    const char *doc;
};

extern const Section CONFIG_SECTION;

/* The settings as Markdown tables. Free with g_free. */
char *config_reference(void);

/* Reads a map into the struct at target. */
bool reader_section(Reader *reader, const Section *section, const Node *node, void *target);

bool read_group(Reader *reader, const Node *node, void *field);    /* a section's struct, in place */
bool read_section(Reader *reader, const Node *node, void *field);  /* a pointer to one */
bool read_named(Reader *reader, const Node *node, void *field);    /* a GPtrArray of them; each starts with its name */
bool read_sections(Reader *reader, const Node *node, void *field); /* a GPtrArray of them, from a list */

/* A scalar's text, with ${NAME} filled in: one line, not empty, and owned by the config. NULL on failure. */
char *reader_text(Reader *reader, const Node *node);

/* The same into a char *, with any number of lines. */
bool read_lines(Reader *reader, const Node *node, void *field);

/* Calls read for each item of a list, or for a single value. */
bool reader_each(Reader *reader, const Node *node, ReadValue read, void *field);

/* Gives data to the config, and returns it. */
void *reader_own(Reader *reader, void *data, GDestroyNotify destroy);

/* Fails with the node's place and the setting's path. Values may be secret, so messages do not repeat them. */
bool reader_fail(Reader *reader, const Node *node, const char *format, ...) G_GNUC_PRINTF(3, 4);

bool reader_check_name(Reader *reader, const Node *node, const char *name);

/* Of the section's settings that are kinds, exactly one must be in the map. `owner` is such as "a route". */
bool reader_check_one_kind(Reader *reader, const Section *section, const Node *map, const char *owner,
                           const char *hint);
