#include "feed/rabbitmq_record.h"

#include <inttypes.h>
#include <json.h>
#include <string.h>

#include "rabbit/properties.h"
#include "rabbit/session.h"

#define REDELIVERED_HEADER "outbox-redelivered"
#define MAX_DEPTH 32

struct Assembly {
    const RabbitFeedConfig *config;
    GStringChunk *texts;
    GArray *headers; /* RecordHeader */
    GString *body;
    Record record;
    uint64_t tag;
    uint64_t body_bytes;
    bool is_redelivered;
};

Assembly *assembly_new(const RabbitFeedConfig *config)
{
    Assembly *assembly = g_new(Assembly, 1);
    *assembly = (Assembly){config, g_string_chunk_new(KIB), g_array_new(false, false, sizeof(RecordHeader)),
                           g_string_new(NULL)};
    return assembly;
}

void assembly_free(Assembly *assembly)
{
    g_string_chunk_free(assembly->texts);
    g_array_unref(assembly->headers);
    g_string_free(assembly->body, true);
    g_free(assembly);
}

static const char *chars_of(amqp_bytes_t bytes)
{
    return bytes.len > 0 ? bytes.bytes : "";
}

static Bytes keep(Assembly *assembly, amqp_bytes_t bytes)
{
    return (Bytes){g_string_chunk_insert_len(assembly->texts, chars_of(bytes), (gssize)bytes.len), bytes.len};
}

static json_object *decimal_as_json(amqp_decimal_t decimal)
{
    g_autofree char *text = g_strdup_printf("%" PRId32 "e-%u", (int32_t)decimal.value, decimal.decimals);
    return json_object_new_double_s(g_ascii_strtod(text, NULL), text);
}

static json_object *as_json(const amqp_field_value_t *field, int depth) // NOLINT(misc-no-recursion): to MAX_DEPTH
{
    json_object *json = NULL;
    switch (depth < MAX_DEPTH ? field->kind : AMQP_FIELD_KIND_VOID) {
    case AMQP_FIELD_KIND_BOOLEAN:
        return json_object_new_boolean(field->value.boolean);
    case AMQP_FIELD_KIND_I8:
        return json_object_new_int(field->value.i8);
    case AMQP_FIELD_KIND_U8:
        return json_object_new_int(field->value.u8);
    case AMQP_FIELD_KIND_I16:
        return json_object_new_int(field->value.i16);
    case AMQP_FIELD_KIND_U16:
        return json_object_new_int(field->value.u16);
    case AMQP_FIELD_KIND_I32:
        return json_object_new_int(field->value.i32);
    case AMQP_FIELD_KIND_U32:
        return json_object_new_int64(field->value.u32);
    case AMQP_FIELD_KIND_I64:
        return json_object_new_int64(field->value.i64);
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP:
        return json_object_new_uint64(field->value.u64);
    case AMQP_FIELD_KIND_F32:
        return json_object_new_double(field->value.f32);
    case AMQP_FIELD_KIND_F64:
        return json_object_new_double(field->value.f64);
    case AMQP_FIELD_KIND_DECIMAL:
        return decimal_as_json(field->value.decimal);
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
        return json_object_new_string_len(chars_of(field->value.bytes), (int)field->value.bytes.len);
    case AMQP_FIELD_KIND_ARRAY:
        json = json_object_new_array();
        for (int i = 0; i < field->value.array.num_entries; i++)
            json_object_array_add(json, as_json(&field->value.array.entries[i], depth + 1));
        return json;
    case AMQP_FIELD_KIND_TABLE:
        json = json_object_new_object();
        for (int i = 0; i < field->value.table.num_entries; i++) {
            const amqp_table_entry_t *entry = &field->value.table.entries[i];
            g_autofree char *name = g_strndup(chars_of(entry->key), entry->key.len);
            json_object_object_add(json, name, as_json(&entry->value, depth + 1));
        }
        return json;
    default:
        return NULL;
    }
}

static Bytes as_text(Assembly *assembly, const amqp_field_value_t *field)
{
    if (field->kind == AMQP_FIELD_KIND_VOID)
        return (Bytes){0};
    if (field->kind == AMQP_FIELD_KIND_UTF8 || field->kind == AMQP_FIELD_KIND_BYTES)
        return keep(assembly, field->value.bytes);
    json_object *json = as_json(field, 0);
    Bytes text =
        keep(assembly, amqp_cstring_bytes(json_object_to_json_string_ext(json, JSON_C_TO_STRING_NOSLASHESCAPE)));
    json_object_put(json);
    return text;
}

static void add_header(Assembly *assembly, const char *name, Bytes value)
{
    RecordHeader header = {text_bytes(name), value};
    g_array_append_val(assembly->headers, header);
}

/* The outbox names the attributes of a CloudEvent as HTTP does. */
static Bytes outbox_name(Assembly *assembly, Bytes name)
{
    size_t length = strlen(RABBIT_EVENT_PREFIX);
    if (g_ascii_strncasecmp(name.data, RABBIT_EVENT_PREFIX, length) != 0)
        return name;
    g_autoptr(GString) renamed = g_string_new("ce-");
    g_string_append_len(renamed, name.data + length, (gssize)(name.length - length));
    return keep(assembly, (amqp_bytes_t){renamed->len, renamed->str});
}

static void read_properties(Assembly *assembly, amqp_basic_properties_t *properties)
{
    Record *record = &assembly->record;
    if (properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG)
        record->idempotency_key = keep(assembly, properties->message_id);
    for (int i = 0; (properties->_flags & AMQP_BASIC_HEADERS_FLAG) && i < properties->headers.num_entries; i++) {
        const amqp_table_entry_t *entry = &properties->headers.entries[i];
        RecordHeader header = {keep(assembly, entry->key), as_text(assembly, &entry->value)};
        if (g_ascii_strcasecmp(header.name.data, assembly->config->key_header) == 0)
            record->key = header.value;
        header.name = outbox_name(assembly, header.name);
        if (strcmp(header.name.data, "ce-type") == 0 && header.value.length > 0)
            record->topic = header.value;
        g_array_append_val(assembly->headers, header);
    }
    for (const RabbitProperty *property = RABBIT_PROPERTIES; property->header != NULL; property++) {
        if (properties->_flags & property->flag)
            add_header(assembly, property->header, keep(assembly, *rabbit_property_in(properties, property)));
    }
    if (properties->_flags & AMQP_BASIC_TYPE_FLAG)
        add_header(assembly, "amqp-type", keep(assembly, properties->type));
    /* Nothing else could tell that this may be a repeat. */
    if (assembly->is_redelivered && record->idempotency_key.length == 0)
        add_header(assembly, REDELIVERED_HEADER, text_bytes("true"));
}

static void begin(Assembly *assembly, const amqp_basic_deliver_t *deliver)
{
    g_string_chunk_clear(assembly->texts);
    g_array_set_size(assembly->headers, 0);
    if (assembly->body->allocated_len > MIB) {
        g_string_free(assembly->body, true);
        assembly->body = g_string_new(NULL);
    }
    g_string_truncate(assembly->body, 0);
    assembly->record = (Record){assembly->config->queue, .topic = keep(assembly, deliver->routing_key)};
    assembly->tag = deliver->delivery_tag;
    assembly->is_redelivered = deliver->redelivered;
}

const Record *assembly_take(Assembly *assembly, const amqp_frame_t *frame, uint64_t *tag)
{
    if (rabbit_is_method(frame, AMQP_BASIC_DELIVER_METHOD)) {
        begin(assembly, frame->payload.method.decoded);
        return NULL;
    }
    if (assembly->tag == 0)
        return NULL;
    if (frame->frame_type == AMQP_FRAME_HEADER && frame->payload.properties.class_id == AMQP_BASIC_CLASS) {
        assembly->body_bytes = frame->payload.properties.body_size;
        read_properties(assembly, frame->payload.properties.decoded);
    } else if (frame->frame_type == AMQP_FRAME_BODY) {
        g_string_append_len(assembly->body, frame->payload.body_fragment.bytes,
                            (gssize)frame->payload.body_fragment.len);
    } else {
        return NULL;
    }
    if (assembly->body->len < assembly->body_bytes)
        return NULL;
    assembly->record.payload = (Bytes){assembly->body->str, assembly->body->len};
    assembly->record.headers = (const RecordHeader *)assembly->headers->data;
    assembly->record.header_count = assembly->headers->len;
    *tag = assembly->tag;
    assembly->tag = 0;
    return &assembly->record;
}
