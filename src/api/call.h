/*
 * One call, as its handler sees it. The handler, or whoever it hands the call to, answers exactly once: at any time,
 * on any thread. Until then the call and all that it returns stay valid, even if the client or the server has gone.
 */
#pragma once

#include "api/endpoint.h"
#include "core/message.h"
#include "ops/result.h"
#include "service/services.h"

const Config *api_config(const ApiCall *call);
const ApiEndpoint *api_endpoint(const ApiCall *call);

/* Only while the handler runs. */
Services *api_services(const ApiCall *call);

/* The fields, which have been checked against their types. One that was left out is NULL, false or the fallback. */
const char *api_text(const ApiCall *call, const char *name);
const GPtrArray *api_texts(const ApiCall *call, const char *name);
bool api_flag(const ApiCall *call, const char *name);
int64_t api_number(const ApiCall *call, const char *name, int64_t fallback); /* a count, or microseconds */

/* For an endpoint with a `body`. It has passed json_is_one_value. */
Bytes api_body(const ApiCall *call);

/* True once the client has hung up on long work, or the server is stopping. */
bool api_should_stop(const ApiCall *call);

/* Each of the following answers the call. This one borrows the result. */
void api_answer(ApiCall *call, int status, Result *result);

/* The cheapest. What is filled in must need no escaping. */
void api_answer_printf(ApiCall *call, int status, const char *json_format, ...) G_GNUC_PRINTF(3, 4);

/* Takes the content. The type and the headers (name, value, ..., NULL; or NULL) are static. */
void api_answer_bytes(ApiCall *call, int status, const char *media_type, GBytes *content, const char *const *headers);

/* An RFC 9457 problem. Lines that start with "hint: " become its "hint". */
void api_refuse(ApiCall *call, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The same, with the status that fits the error. */
void api_fail(ApiCall *call, const GError *error);

/* Takes the result and answers 200 with it; if it is NULL, fails. */
void api_answer_or_fail(ApiCall *call, Result *result, const GError *error);

/* Takes the result of an operation, or else its error. A database that failed makes it a problem with "result". */
void api_conclude(ApiCall *call, Result *result, const GError *error);

/* Adds to an answer of the endpoint's media type, and waits while the client is behind. False once it has gone. */
bool api_stream(ApiCall *call, const char *data, size_t length);

/* Answers such a call. After an error, the client sees a problem, or else a transfer that broke off. */
void api_stream_end(ApiCall *call, const GError *error);
