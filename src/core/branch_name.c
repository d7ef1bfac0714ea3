#include "core/branch_name.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define PREFIX "outboxd:"

bool txn_id_is_valid(const char *id)
{
    size_t length = strspn(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.:");
    return length > 0 && length <= TXN_ID_MAX_BYTES && id[length] == '\0';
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
