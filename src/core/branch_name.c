#include "core/branch_name.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "core/text.h"

#define PREFIX "outboxd:"

bool txn_id_is_valid(const char *id)
{
    return text_consists_of(id, LETTERS_AND_DIGITS "_-.:", TXN_ID_MAX_BYTES);
}

void branch_name_format(BranchName name, char text[BRANCH_NAME_SIZE])
{
    g_snprintf(text, BRANCH_NAME_SIZE, PREFIX "%" PRIx64 ":%" PRIx64 ":%zx:%s", (uint64_t)name.installation,
               (uint64_t)name.attempt, name.number, name.id);
}

bool branch_name_parse(const char *text, BranchName *name)
{
    if (!g_str_has_prefix(text, PREFIX))
        return false;
    uint64_t numbers[3];
    const char *at = text + strlen(PREFIX);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        char *end = NULL;
        numbers[i] = g_ascii_strtoull(at, &end, 16);
        if (*end != ':')
            return false;
        at = end + 1;
    }
    *name = (BranchName){(int64_t)numbers[0], (int64_t)numbers[1], numbers[2], at};
    char again[BRANCH_NAME_SIZE];
    branch_name_format(*name, again);
    return txn_id_is_valid(at) && strcmp(again, text) == 0;
}
