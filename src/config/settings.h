/* What the files of settings share. */
#pragma once

#include "config/values.h"

/* Where a check of several settings points: at the named one if it was written, else at their map. */
const Node *place_of(const Node *map, const char *key);

extern const char *const HTTP_VERSIONS[];

/* Rows for any section whose struct has a member named endpoint, or secrets. */
// clang-format off
#define CERTIFICATE_SETTINGS(Type, cert_doc) \
    {"ca_file", read_path, offsetof(Type, endpoint.ca_file), \
     .doc = "PEM certificates to trust in place of the system's."}, \
    {"cert_file", read_path, offsetof(Type, endpoint.cert_file), .doc = (cert_doc)}, \
    {"key_file", read_path, offsetof(Type, endpoint.key_file), .doc = "Its private key, unless `cert_file` holds it."}

#define SECRET_SETTING(Type) \
    {"secret", read_secrets, offsetof(Type, secrets), "[]", \
     .doc = "A Standard Webhooks signing key, or a list of them, as for a route."}

#define ENDPOINT_SETTINGS(Type) \
    {"url", read_http_url, offsetof(Type, endpoint.url), .required = true, \
     .doc = "The `https://` or `http://` URL to POST to."}, \
    {"timeout", read_duration, offsetof(Type, endpoint.timeout_us), "15s", .min = MILLISECOND, .max = HOUR, \
     .doc = "How long a request may take, connecting included."}, \
    {"version", read_choice, offsetof(Type, endpoint.version), "auto", .choices = HTTP_VERSIONS, \
     .doc = "`auto` is HTTP/2 where TLS negotiates it, else HTTP/1.1; `2` also speaks it without TLS."}, \
    {"headers", read_headers, offsetof(Type, endpoint.headers), "{}", .max = 100, \
     .doc = "Headers for every request. Those that outboxd or the transport sets are refused."}, \
    CERTIFICATE_SETTINGS(Type, "A PEM client certificate.")
// clang-format on

/* For a section whose struct starts with its HttpEndpoint. */
bool finish_endpoint(Reader *reader, const Node *node, void *target);

/* Checks a map's ca_file, cert_file and key_file against each other and its url. */
bool check_certificates(Reader *reader, const Node *map, const char *tls_scheme, bool uses_tls);

/* Fills in a name that was left out, if there is only one database. `which` is such as "the feed's own". */
bool default_database(Reader *reader, const Node *map, const char *key, const char *which, char **name);

extern const Section ROUTE_SECTION;
extern const Section CHANNEL_SECTION;
extern const Section ALERT_AFTER_SECTION;
extern const Section API_SECTION;
extern const Section DOCTOR_SECTION;
extern const Section RECONCILE_SECTION;
extern const Section HALF_SECTION;
extern const Section STATEMENT_SECTION;
extern const Section TRANSACTIONS_SECTION;
