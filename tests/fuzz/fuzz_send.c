/* JSON Lines of messages, which the API reads in the same way: what is taken will not become a dead letter. */
#include "cli/json_lines.h"
#include "fuzz.h"
#include "ops/send.h"
#include "refusal.h"

static bool take(Bytes line, Bytes json, G_GNUC_UNUSED void *data, GError **error)
{
    g_assert(memchr(line.data, '\n', line.length) == NULL);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    MessageRow row;
    if (!send_read_object(json, NULL, kept, &row, error))
        return false;
    g_autoptr(Message) message = message_new(1, &row);
    g_assert(message->defect == NULL && !message->erased && message->deliver_at_us >= 0);
    return true;
}

static void fuzz(Bytes input)
{
    FILE *file = fmemopen((void *)input.data, input.length, "r");
    g_autoptr(GError) error = NULL;
    if (!json_lines_read(file, take, NULL, &error))
        fuzz_check_refusal(error);
    (void)fclose(file);
}
