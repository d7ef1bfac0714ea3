/* A YAML document as a tree that remembers its places. Aliases and merge keys are resolved, and its size is bounded. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "core/units.h"

#define DOCUMENT_MAX_BYTES MIB
#define DOCUMENT_MAX_DEPTH 32
#define DOCUMENT_MAX_EXPANDED_BYTES (8 * MIB) /* with every alias written out */

typedef enum {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
} NodeKind;

typedef struct {
    NodeKind kind;
    const char *source;  /* the file, or the option that stands in for one */
    size_t line, column; /* from 1; 0 outside a file */
    char *text;          /* of a scalar */
    bool quoted;
    GPtrArray *children; /* a list's items; a map's key, value, ..., where keys are distinct scalars */
    size_t expanded_bytes;
} Node;

typedef struct Document Document;

Document *document_new(void);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* Nodes belong to the document and borrow `source`. Text with no content gives an empty map. */
const Node *document_parse(Document *document, const char *source, const char *text, size_t length, GError **error);
Node *document_scalar(Document *document, const char *source, const char *text);
/* A map of one entry. */
Node *document_map(Document *document, const char *key, Node *value);
void document_map_add(Document *document, Node *map, const char *key, Node *value);

bool node_is_null(const Node *node);
size_t node_count(const Node *node); /* of children */
const Node *node_child(const Node *node, size_t index);
/* NULL if the node is no map or lacks the key. */
const Node *node_member(const Node *map, const char *key);

/* Sets a usage error that starts with the node's place, and returns false. */
bool node_fail(const Node *node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
