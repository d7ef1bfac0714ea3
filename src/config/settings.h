/* What the files of settings share. */
#pragma once

#include "config/values.h"

/* Where a check of several settings points: at the named one if it was written, else at their map. */
const Node *place_of(const Node *map, const char *key);

extern const char *const HTTP_VERSIONS[];

/* The rows of any section whose struct has an HttpEndpoint named endpoint. */
// clang-format off
#define ENDPOINT_SETTINGS(Type) \
    {"url", read_http_url, offsetof(Type, endpoint.url), .required = true, \
     .doc = "The `https://` or `http://` URL to POST to."}, \
    {"timeout", read_duration, offsetof(Type, endpoint.timeout_us), "15s", .min = MILLISECOND, .max = HOUR, \
     .doc = "How long a request may take, connecting included."}, \
    {"version", read_choice, offsetof(Type, endpoint.version), "auto", .choices = HTTP_VERSIONS, \
     .doc = "`auto` is HTTP/2 where TLS negotiates it, else HTTP/1.1; `2` also speaks it without TLS."}, \
    {"headers", read_headers, offsetof(Type, endpoint.headers), "{}", .max = 100, \
     .doc = "Headers for every request. Those that outboxd or the transport sets are refused."}, \
    {"ca_file", read_path, offsetof(Type, endpoint.ca_file), \
     .doc = "PEM certificates to trust in place of the system's."}, \
    {"cert_file", read_path, offsetof(Type, endpoint.cert_file), .doc = "A PEM client certificate."}, \
    {"key_file", read_path, offsetof(Type, endpoint.key_file), .doc = "Its private key, unless `cert_file` holds it."}
// clang-format on

bool check_endpoint(Reader *reader, const Node *node, const HttpEndpoint *endpoint);

extern const Section CALLEE_SECTION; /* a CalleeConfig */
extern const Section API_SECTION;
extern const Section DOCTOR_SECTION;
extern const Section RECONCILE_SECTION;
extern const Section HALF_SECTION;
extern const Section STATEMENT_SECTION;
extern const Section TRANSACTIONS_SECTION;
