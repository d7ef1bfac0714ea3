/* What a participant knows a branch by: outboxd:INSTALLATION:ATTEMPT:NUMBER:ID. It needs no escaping in SQL or JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TXN_ID_MAX_BYTES 64
#define BRANCH_NAME_SIZE 129 /* an XA id has 128 bytes */

typedef struct {
    int64_t installation; /* of the log's database */
    int64_t attempt;      /* random, since an id can be used again once retention has deleted its record */
    size_t number;
    const char *id;
} BranchName;

/* 1 to TXN_ID_MAX_BYTES of ASCII letters, digits, '_', '-', '.' and ':'. */
bool txn_id_is_valid(const char *id);

void branch_name_format(BranchName name, char text[BRANCH_NAME_SIZE]);

/* False for any text that branch_name_format does not give. The id points into the text. */
bool branch_name_parse(const char *text, BranchName *name);
