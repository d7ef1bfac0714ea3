#include "sink/rocketmq/reply.h"

#include <string.h>

#include "core/text.h"

#define JSON_HEADER 0
#define BINARY_HEADER 1
#define REPLY_FLAG 1
#define OFFSET_FIELD "queueOffset"
#define REMARK_MAX_BYTES (16 * KIB)

static bool take(Bytes *input, size_t length, Bytes *taken)
{
    if (length > input->length)
        return false;
    *taken = (Bytes){input->data, length};
    *input = (Bytes){input->data + length, input->length - length};
    return true;
}

static bool take_number(Bytes *input, size_t width, uint32_t *number)
{
    Bytes bytes;
    if (!take(input, width, &bytes))
        return false;
    *number = 0;
    for (size_t i = 0; i < width; i++)
        *number = *number << 8 | (unsigned char)bytes.data[i];
    return true;
}

/* A length of that width, and as many bytes. */
static bool take_counted(Bytes *input, size_t width, Bytes *taken)
{
    uint32_t length = 0;
    return take_number(input, width, &length) && take(input, length, taken);
}

json_object *rocket_parse_object(Bytes text)
{
    json_tokener *tokener = json_tokener_new();
    json_object *object = json_tokener_parse_ex(tokener, text.data, (int)text.length);
    json_tokener_free(tokener);
    if (json_object_is_type(object, json_type_object))
        return object;
    json_object_put(object);
    return NULL;
}

json_object *rocket_member(json_object *object, const char *name, json_type type)
{
    json_object *member = json_object_object_get(object, name);
    return json_object_is_type(member, type) ? member : NULL;
}

static bool read_json_header(Bytes text, RocketReply *reply)
{
    json_object *header = rocket_parse_object(text);
    json_object *code = rocket_member(header, "code", json_type_int);
    json_object *id = rocket_member(header, "opaque", json_type_int);
    json_object *flags = rocket_member(header, "flag", json_type_int);
    bool complete = code != NULL && id != NULL && flags != NULL;
    if (complete) {
        json_object *fields = rocket_member(header, "extFields", json_type_object);
        json_object *remark = rocket_member(header, "remark", json_type_string);
        reply->is_reply = (json_object_get_int(flags) & REPLY_FLAG) != 0;
        reply->id = json_object_get_int(id);
        reply->code = json_object_get_int(code);
        reply->has_offset = rocket_member(fields, OFFSET_FIELD, json_type_string) != NULL;
        reply->remark = text_clean(remark != NULL ? json_object_get_string(remark) : "",
                                   (size_t)json_object_get_string_len(remark), REMARK_MAX_BYTES);
    }
    json_object_put(header);
    return complete;
}

/* A server that is set to this format uses it whatever the request had. */
static bool read_binary_header(Bytes header, RocketReply *reply)
{
    uint32_t code = 0;
    uint32_t id = 0;
    uint32_t flags = 0;
    Bytes language_and_version;
    Bytes remark;
    Bytes fields;
    if (!take_number(&header, 2, &code) || !take(&header, 3, &language_and_version) || !take_number(&header, 4, &id) ||
        !take_number(&header, 4, &flags) || !take_counted(&header, 4, &remark) || !take_counted(&header, 4, &fields))
        return false;
    for (Bytes name, value; fields.length > 0;) {
        if (!take_counted(&fields, 2, &name) || !take_counted(&fields, 4, &value))
            return false;
        reply->has_offset |= name.length == strlen(OFFSET_FIELD) && memcmp(name.data, OFFSET_FIELD, name.length) == 0;
    }
    reply->is_reply = (flags & REPLY_FLAG) != 0;
    reply->id = (int32_t)id;
    reply->code = (int32_t)code;
    reply->remark = text_clean(remark.data, remark.length, REMARK_MAX_BYTES);
    return true;
}

RocketRead rocket_read_reply(Bytes *input, RocketReply *reply)
{
    Bytes rest = *input;
    uint32_t length = 0;
    if (!take_number(&rest, 4, &length))
        return ROCKET_READ_MORE;
    if (length > ROCKET_MAX_REPLY_BYTES)
        return ROCKET_READ_GARBAGE;
    Bytes frame;
    if (!take(&rest, length, &frame))
        return ROCKET_READ_MORE;

    uint32_t format = 0;
    Bytes header;
    if (!take_number(&frame, 1, &format) || !take_counted(&frame, 3, &header))
        return ROCKET_READ_GARBAGE;
    *reply = (RocketReply){.body = frame};
    if (!(format == JSON_HEADER && read_json_header(header, reply)) &&
        !(format == BINARY_HEADER && read_binary_header(header, reply)))
        return ROCKET_READ_GARBAGE;
    *input = rest;
    return ROCKET_READ_FRAME;
}

void rocket_reply_clear(RocketReply *reply)
{
    g_clear_pointer(&reply->remark, g_free);
}
