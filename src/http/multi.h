/* Runs libcurl's handles in a loop, with one multi handle for each pool. */
#pragma once

#include "http/transport.h"

typedef struct Transfer {
    CURL *easy;
    Exchange *exchange;
    void (*ended)(struct Transfer *transfer, CURLcode code); /* it calls transfer_stop */
    char error[CURL_ERROR_SIZE];
} Transfer;

/* Makes a handle that knows how to connect to the target. Free it with curl_easy_cleanup. */
void transfer_init(Transfer *transfer, const HttpTarget *target, void (*ended)(Transfer *, CURLcode));

/* May end the exchange at once. */
void transfer_start(Transfer *transfer, Exchange *exchange);
void transfer_stop(Transfer *transfer);

/* Ends the exchange, with the reason for this code. */
void transfer_fail(const Transfer *transfer, CURLcode code);

void multi_tick(Multi *multi);
void multi_free(Multi *multi);
