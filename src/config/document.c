#include "config/document.h"

#include <string.h>
#include <yaml.h>

#include "core/error.h"
#include "core/suggest.h"

struct Document {
    GPtrArray *nodes;
};

/* libyaml's own loader bounds neither depth nor aliases, so the tree is built from its events. */
typedef struct {
    Document *document;
    const char *source;
    const char *text;
    size_t length;
    yaml_parser_t yaml;
    yaml_event_t event;
    GHashTable *anchors; /* only of finished nodes, so there are no cycles */
    size_t expanded_bytes;
} Parser;

#define NODE_OVERHEAD_BYTES 16

static void node_free(void *data)
{
    Node *node = data;
    g_clear_pointer(&node->children, g_ptr_array_unref);
    g_free(node->text);
    g_free(node);
}

Document *document_new(void)
{
    Document *document = g_new(Document, 1);
    document->nodes = g_ptr_array_new_with_free_func(node_free);
    return document;
}

void document_free(Document *document)
{
    g_ptr_array_unref(document->nodes);
    g_free(document);
}

static Node *node_new(Document *document, Node content)
{
    Node *node = g_memdup2(&content, sizeof content);
    node->children = node->kind == NODE_SCALAR ? NULL : g_ptr_array_new();
    g_ptr_array_add(document->nodes, node);
    return node;
}

Node *document_scalar(Document *document, const char *source, const char *text)
{
    return node_new(document, (Node){.kind = NODE_SCALAR, .source = source, .text = g_strdup(text), .quoted = true});
}

void document_map_add(Document *document, Node *map, const char *key, Node *value)
{
    g_ptr_array_add(map->children, document_scalar(document, value->source, key));
    g_ptr_array_add(map->children, value);
}

Node *document_map(Document *document, const char *key, Node *value)
{
    Node *map = node_new(
        document, (Node){.kind = NODE_MAP, .source = value->source, .line = value->line, .column = value->column});
    document_map_add(document, map, key, value);
    return map;
}

bool node_is_null(const Node *node)
{
    static const char *const SPELLINGS[] = {"", "~", "null", "Null", "NULL", NULL};
    return node->kind == NODE_SCALAR && !node->quoted && g_strv_contains(SPELLINGS, node->text);
}

size_t node_count(const Node *node)
{
    return node->children != NULL ? node->children->len : 0;
}

const Node *node_child(const Node *node, size_t index)
{
    return g_ptr_array_index(node->children, index);
}

const Node *node_member(const Node *map, const char *key)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < node_count(map); i += 2) {
        if (strcmp(node_child(map, i)->text, key) == 0)
            return node_child(map, i + 1);
    }
    return NULL;
}

bool node_fail(const Node *node, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (node->line == 0)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s: %s", node->source, message);
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s:%zu:%zu: %s", node->source, node->line, node->column, message);
}

static Node place_of(const Parser *parser, yaml_mark_t mark)
{
    return (Node){.source = parser->source, .line = mark.line + 1, .column = mark.column + 1};
}

static bool fail_encoding(const Parser *parser, GError **error)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < MIN(parser->yaml.problem_offset, parser->length); i++) {
        mark.line += parser->text[i] == '\n';
        mark.column = parser->text[i] == '\n' ? 0 : mark.column + 1;
    }
    Node place = place_of(parser, mark);
    return node_fail(&place, error, "%s\nhint: save the file as UTF-8 text", parser->yaml.problem);
}

static bool fail_syntax(const Parser *parser, GError **error)
{
    static const struct {
        const char *context, *hint;
    } HINTS[] = {
        {"alias", "* starts an alias in YAML: put a topic pattern in quotes, as in \"*.created\""},
        {"flow", "close each [ and {, and inside them put quotes around \"${NAME}\" and around \"#\", which otherwise "
                 "starts a comment"},
        {"quoted", "close the quote; between double quotes, write a backslash as \\\\"},
        {"", "use plain spaces, not tabs, and put quotes around a value that holds \": \" or starts with a symbol"},
    };
    const char *context = parser->yaml.context != NULL ? parser->yaml.context : "";
    size_t hint = 0;
    while (strstr(context, HINTS[hint].context) == NULL)
        hint++;
    Node place = place_of(parser, parser->yaml.problem_mark);
    g_autofree char *where = context[0] == '\0'
                                 ? g_strdup("")
                                 : g_strdup_printf(" %s from line %zu", context, parser->yaml.context_mark.line + 1);
    return node_fail(&place, error, "not valid YAML: %s%s\nhint: %s", parser->yaml.problem, where, HINTS[hint].hint);
}

static bool advance(Parser *parser, GError **error)
{
    yaml_event_delete(&parser->event);
    if (yaml_parser_parse(&parser->yaml, &parser->event))
        return true;
    return parser->yaml.error == YAML_READER_ERROR ? fail_encoding(parser, error) : fail_syntax(parser, error);
}

static bool count_bytes(Parser *parser, const Node *place, size_t bytes, GError **error)
{
    parser->expanded_bytes += bytes;
    return parser->expanded_bytes <= DOCUMENT_MAX_EXPANDED_BYTES ||
           node_fail(place, error, "the config is larger than 8 MiB with its aliases written out");
}

/* Keys that the map already has win, as do those of earlier maps in a list. */
static bool merge_into(Node *map, GHashTable *keys, const Node *merged, GError **error)
{
    size_t count = merged->kind == NODE_LIST ? node_count(merged) : 1;
    for (size_t i = 0; i < count; i++) {
        const Node *from = merged->kind == NODE_LIST ? node_child(merged, i) : merged;
        if (from->kind != NODE_MAP)
            return node_fail(from, error, "<< can only merge maps\nhint: write <<: *name, where &name marks a map");
        for (size_t j = 0; j < node_count(from); j += 2) {
            if (g_hash_table_add(keys, node_child(from, j)->text)) {
                g_ptr_array_add(map->children, from->children->pdata[j]);
                g_ptr_array_add(map->children, from->children->pdata[j + 1]);
            }
        }
    }
    return true;
}

static bool finish_map(Node *map, GError **error)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    const Node *merged = NULL;
    size_t merge_index = 0;
    for (size_t i = 0; i < node_count(map); i += 2) {
        Node *key = map->children->pdata[i];
        if (key->kind != NODE_SCALAR)
            return node_fail(key, error, "a key must be a name\nhint: put quotes around a value that starts with {");
        const Node *first = g_hash_table_lookup(keys, key->text);
        if (first != NULL)
            return node_fail(key, error, "duplicate key \"%s\"\nhint: it is also on line %zu; keep one of them",
                             suggest_shown(key->text), first->line);
        g_hash_table_insert(keys, key->text, key);
        if (!key->quoted && strcmp(key->text, "<<") == 0) {
            merged = node_child(map, i + 1);
            merge_index = i;
        }
    }
    if (merged == NULL)
        return true;
    g_ptr_array_remove_range(map->children, (unsigned)merge_index, 2);
    return merge_into(map, keys, merged, error);
}

static Node *resolve_alias(Parser *parser, const Node *place, GError **error)
{
    Node *node = g_hash_table_lookup(parser->anchors, parser->event.data.alias.anchor);
    if (node == NULL) {
        node_fail(place, error,
                  "this alias has no anchor before it\nhint: put quotes around a value that starts with *");
        return NULL;
    }
    return count_bytes(parser, place, node->expanded_bytes, error) ? node : NULL;
}

static bool fill_scalar(Parser *parser, Node *node, GError **error)
{
    size_t length = parser->event.data.scalar.length;
    node->text = g_strndup((const char *)parser->event.data.scalar.value, length);
    node->quoted = parser->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE || parser->event.data.scalar.tag != NULL;
    if (strlen(node->text) != length)
        return node_fail(node, error, "a value cannot hold a NUL");
    /* Text copied from a web page has them, and YAML would make them part of a name or value. */
    if (!node->quoted && strstr(node->text, "\u00a0") != NULL)
        return node_fail(node, error, "a no-break space follows\nhint: type a plain space, or put the value in quotes");
    return count_bytes(parser, node, length, error);
}

static Node *parse_node(Parser *parser, unsigned depth, GError **error);

static bool fill_children(Parser *parser, Node *node, unsigned depth, GError **error)
{
    if (depth == DOCUMENT_MAX_DEPTH)
        return node_fail(node, error, "nested more than %d levels deep", DOCUMENT_MAX_DEPTH);
    while (advance(parser, error)) {
        if (parser->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (parser->event.type == YAML_MAPPING_END_EVENT)
            return finish_map(node, error);
        Node *child = parse_node(parser, depth + 1, error);
        if (child == NULL)
            return false;
        g_ptr_array_add(node->children, child);
    }
    return false;
}

/* Reads the node that starts with the current event. */
static Node *parse_node(Parser *parser, unsigned depth, GError **error)
{
    const yaml_event_t *event = &parser->event;
    Node content = place_of(parser, event->start_mark);
    if (event->type == YAML_ALIAS_EVENT)
        return resolve_alias(parser, &content, error);

    const yaml_char_t *anchor = event->data.scalar.anchor;
    const yaml_char_t *tag = event->data.scalar.tag;
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        content.kind = NODE_LIST;
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        content.kind = NODE_MAP;
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    if (tag != NULL && strcmp((const char *)tag, YAML_STR_TAG) != 0) {
        node_fail(&content, error, "YAML tags are not supported\nhint: put quotes around a value that starts with !");
        return NULL;
    }

    g_autofree char *name = g_strdup((const char *)anchor);
    size_t bytes_before = parser->expanded_bytes;
    Node *node = node_new(parser->document, content);
    if (!count_bytes(parser, node, NODE_OVERHEAD_BYTES, error) ||
        !(node->kind == NODE_SCALAR ? fill_scalar(parser, node, error) : fill_children(parser, node, depth, error)))
        return NULL;
    node->expanded_bytes = parser->expanded_bytes - bytes_before;
    if (name != NULL)
        g_hash_table_insert(parser->anchors, g_steal_pointer(&name), node);
    return node;
}

static const Node *parse_stream(Parser *parser, GError **error)
{
    const Node *root = NULL;
    while (advance(parser, error)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return root != NULL ? root
                                : node_new(parser->document,
                                           (Node){.kind = NODE_MAP, .source = parser->source, .line = 1, .column = 1});
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const Node *node = advance(parser, error) ? parse_node(parser, 0, error) : NULL;
        if (node == NULL)
            return NULL;
        if (node_is_null(node))
            continue;
        if (root != NULL) {
            node_fail(node, error, "a second YAML document starts here\nhint: remove the line with ---");
            return NULL;
        }
        root = node;
    }
    return NULL;
}

const Node *document_parse(Document *document, const char *source, const char *text, size_t length, GError **error)
{
    if (length > DOCUMENT_MAX_BYTES) {
        outbox_fail(error, OUTBOX_ERROR_USAGE, "%s: larger than 1 MiB, the limit of a config", source);
        return NULL;
    }
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Parser parser = {.document = document, .source = source, .text = text, .length = length, .anchors = anchors};
    yaml_parser_initialize(&parser.yaml);
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)text, length);
    const Node *root = parse_stream(&parser, error);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return root;
}
