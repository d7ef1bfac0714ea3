#include "ops/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "store/enqueue.h"

#define BATCH_BYTES MIB
#define FIELDS 6
#define ABSENT UINT32_MAX

/* A batch is a run of records, each followed by its fields' bytes. */
typedef struct {
    int64_t deliver_at_us;
    uint32_t lengths[FIELDS];
} Record;

struct Spool {
    FILE *file;        /* the full batches, back to back; NULL until there is one */
    GArray *sizes;     /* unsigned: of each */
    GByteArray *batch; /* the last one */
    size_t batch_rows;
    size_t count;
};

static Bytes *field_of(MessageRow *row, size_t index)
{
    Bytes *fields[FIELDS] = {&row->topic,   &row->key,     &row->idempotency_key,
                             &row->headers, &row->payload, &row->payload_bytes};
    return fields[index];
}

Spool *spool_new(void)
{
    Spool *spool = g_new0(Spool, 1);
    spool->sizes = g_array_new(false, false, sizeof(unsigned));
    spool->batch = g_byte_array_new();
    return spool;
}

void spool_free(Spool *spool)
{
    if (spool->file != NULL)
        fclose(spool->file);
    g_array_unref(spool->sizes);
    g_byte_array_unref(spool->batch);
    g_free(spool);
}

size_t spool_count(const Spool *spool)
{
    return spool->count;
}

static bool fail_file(GError **error)
{
    const char *cause = g_strerror(errno);
    return outbox_fail(error, OUTBOX_ERROR_FAILED,
                       "cannot keep the input in a temporary file in %s: %s\nhint: set TMPDIR to a directory with room",
                       g_get_tmp_dir(), cause);
}

/* The file has no name, so it goes away however the process ends. */
static FILE *open_temporary(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "outboxd-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return NULL;
    unlink(path);
    return fdopen(descriptor, "w+b");
}

static bool write_batch(Spool *spool, GError **error)
{
    if ((spool->file == NULL && (spool->file = open_temporary()) == NULL) ||
        fwrite(spool->batch->data, spool->batch->len, 1, spool->file) != 1 || fflush(spool->file) != 0)
        return fail_file(error);
    g_array_append_val(spool->sizes, spool->batch->len);
    g_byte_array_set_size(spool->batch, 0);
    spool->batch_rows = 0;
    return true;
}

bool spool_add(Spool *spool, const MessageRow *row, GError **error)
{
    MessageRow fields = *row;
    Record record = {row->deliver_at_us};
    size_t size = spool->batch->len;
    for (size_t i = 0; i < FIELDS; i++) {
        record.lengths[i] = field_of(&fields, i)->data != NULL ? (uint32_t)field_of(&fields, i)->length : ABSENT;
        size += field_of(&fields, i)->length;
    }
    bool full = spool->batch_rows == ENQUEUE_MAX_ROWS || (spool->batch_rows > 0 && size > BATCH_BYTES);
    if (full && !write_batch(spool, error))
        return false;
    g_byte_array_append(spool->batch, (const uint8_t *)&record, sizeof record);
    for (size_t i = 0; i < FIELDS; i++) {
        const Bytes *field = field_of(&fields, i);
        g_byte_array_append(spool->batch, (const uint8_t *)field->data, (unsigned)field->length);
    }
    spool->batch_rows++;
    spool->count++;
    return true;
}

static bool replay_batch(const GByteArray *batch, SpoolBatch take, void *data, GError **error)
{
    g_autofree MessageRow *rows = g_new0(MessageRow, ENQUEUE_MAX_ROWS);
    size_t count = 0;
    for (size_t at = 0; at < batch->len; count++) {
        Record record;
        memcpy(&record, batch->data + at, sizeof record);
        at += sizeof record;
        rows[count].deliver_at_us = record.deliver_at_us;
        for (size_t i = 0; i < FIELDS; i++) {
            if (record.lengths[i] == ABSENT)
                continue;
            *field_of(&rows[count], i) = (Bytes){(const char *)batch->data + at, record.lengths[i]};
            at += record.lengths[i];
        }
    }
    return count == 0 || take(rows, count, data, error);
}

bool spool_replay(Spool *spool, SpoolBatch take, void *data, GError **error)
{
    if (spool->file != NULL && fseek(spool->file, 0, SEEK_SET) != 0)
        return fail_file(error);
    g_autoptr(GByteArray) batch = g_byte_array_new();
    for (size_t i = 0; i < spool->sizes->len; i++) {
        g_byte_array_set_size(batch, g_array_index(spool->sizes, unsigned, i));
        if (fread(batch->data, batch->len, 1, spool->file) != 1)
            return fail_file(error);
        if (!replay_batch(batch, take, data, error))
            return false;
    }
    return replay_batch(spool->batch, take, data, error);
}
