/* Reads what a caller asks the coordinator for. Errors are OUTBOX_ERROR_USAGE, and quote no value. */
#pragma once

#include "txn/participants.h"

typedef struct {
    const Plan *plan;
    Bytes params;                 /* a JSON object, as it was written; borrowed */
    uint8_t hash[TXN_HASH_BYTES]; /* the same whatever the spacing, the escapes and the order of members */
} TxnRequest;

bool txn_check_id(const char *id, GError **error);

/* A NUL follows the text. */
bool txn_request_read(const Participants *participants, Bytes text, TxnRequest *request, GError **error);

/* What the plan's statements bind their names from, if it has all that they name. Free its payload with g_free. */
bool txn_request_params(const TxnRequest *request, const char *id, Message *params, GError **error);
