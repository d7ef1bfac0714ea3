#include "ops/archive.h"

#include "store/archive.h"
#include "store/log.h"

#define EXPORT_ROWS 1000
#define EXPORT_BYTES (4 * MIB)

static bool archive_all(Site *site, const RetentionConfig *retention, ArchiveProgress *progress, GError **error)
{
    if (retention->inbox_us != NEVER && !inbox_retention_restart(site->db, error))
        return false;
    for (int64_t before = -1; archive_progress_total(progress) > before;) {
        before = archive_progress_total(progress);
        if (!site_rest(site, "rows archived or deleted", before - progress->inbox.steps, error) ||
            !archive_step(site->db, NULL, retention, progress, error))
            return false;
    }
    return true;
}

static bool archive_there(Site *site, const void *retention, GError **error)
{
    ArchiveProgress progress = {0};
    bool done = site->task->dry_run ? archive_preview(site->db, retention, site->now_us, &progress, error)
                                    : archive_all(site, retention, &progress, error);
    result_set_int(site->entry, "archived", progress.archived);
    result_set_int(site->entry, "deleted", progress.deleted);
    result_set_int(site->entry, "discarded", progress.discarded);
    result_set_int(site->entry, "inbox_deleted", progress.inbox.deleted);
    result_set_int(site->entry, "half_deleted", progress.half.halves);
    result_set_int(site->entry, "decisions_deleted", progress.half.decisions);
    return done;
}

Result *archive_now(const Task *task, const RetentionConfig *retention, GError **error)
{
    return task_run(task, archive_there, retention, NULL, error);
}

typedef struct {
    int64_t since_us;
    int64_t until_us;
    ExportWriter write;
    void *data;
} Export;

static void set_content(Result *line, const Message *message)
{
    Result *headers = message->headers != NULL ? json_object_new_object() : NULL;
    for (char **header = message->headers; header != NULL && *header != NULL; header += 2)
        result_set_text(headers, header[0], header[1]);
    json_object_object_add(line, "headers", headers);

    /* SQLite lets any bytes into a text column. */
    Bytes payload = message->payload;
    bool is_text = !message->binary && g_utf8_validate_len(payload.data, payload.length, NULL);
    g_autofree char *base64 = is_text ? NULL : g_base64_encode((const guchar *)payload.data, payload.length);
    result_set_text(line, "payload", is_text && !message->erased ? payload.data : NULL);
    result_set_text(line, "payload_bytes", base64);
}

static bool export_message(const Site *site, const Export *export, const Message *message, GError **error)
{
    g_autoptr(Result) line = json_object_new_object();
    result_set_text(line, "database", site->name);
    result_set_int(line, "seq", message->seq);
    result_set_text(line, "message_id", message->id);
    result_set_time(line, "created_at", message->origin.created_at_us);
    result_set_time(line, "logged_at", message->logged_at_us);
    result_set_time(line, "deliver_at", message->deliver_at_us > 0 ? message->deliver_at_us : NEVER);
    result_set_text(line, "topic", message->topic);
    result_set_text(line, "msg_key", message->key);
    result_set_text(line, "idempotency_key", message->idempotency_key);
    set_content(line, message);
    result_set_bool(line, "erased", message->erased);
    result_set_text(line, "defect", message->defect);
    return export->write(line, export->data, error);
}

static bool export_there(Site *site, const void *request, GError **error)
{
    const Export *export = request;
    int64_t start = 0;
    int64_t last = 0;
    if (!log_position_at(site->db, export->since_us, site->head, &start, error) ||
        !log_position_at(site->db, export->until_us, site->head, &last, error))
        return false;
    for (int64_t after = start; after < last;) {
        LogBatch *batch =
            site_report(site, "exported", after - start, error)
                ? log_read(site->db, site->installation, after, MIN(after + EXPORT_ROWS, last), EXPORT_BYTES, error)
                : NULL;
        if (batch == NULL)
            return false;
        bool written = true;
        for (guint i = 0; written && i < batch->messages->len; i++, after++)
            written = export_message(site, export, batch->messages->pdata[i], error);
        log_batch_free(batch);
        if (!written)
            return false;
    }
    return true;
}

bool archive_export(const Task *task, int64_t since_us, int64_t until_us, ExportWriter write, void *data,
                    GError **error)
{
    if (!task_check_period(since_us, until_us, error))
        return false;
    Task one = *task;
    for (guint i = 0; i < (task->database != NULL ? 1 : task->config->databases->len); i++) {
        if (task->database == NULL)
            one.database = ((const DatabaseConfig *)task->config->databases->pdata[i])->name;
        g_autoptr(Result) result =
            task_run(&one, export_there, &(Export){since_us, until_us, write, data}, NULL, error);
        if (result == NULL || !databases_succeeded(result, error))
            return false;
    }
    return true;
}
