/* A call for a two-phase transaction: spacing around its tokens does not make it another call. */
#include "fuzz.h"
#include "refusal.h"
#include "txn/txn_request.h"

static const char CONFIG[] = "databases: {d: {url: 'mysql://host/db'}}\n"
                             "transactions:\n"
                             "  database: d\n"
                             "  define: {pay: [{database: d, statements: [{run: 'UPDATE t SET a = a + :a.b[0]'}]}]}";

static char *respaced(const char *json)
{
    GString *text = g_string_new(NULL);
    for (bool quoted = false; *json != '\0'; json++) {
        g_string_append_c(text, *json);
        quoted ^= *json == '"';
        if (*json == '\\')
            g_string_append_c(text, *++json);
        else if (!quoted && strchr("[]{}:,", *json) != NULL)
            g_string_append_c(text, ' ');
    }
    return g_string_free(text, false);
}

static void fuzz(Bytes input)
{
    static Config *config;
    static Participants *participants;
    if (config == NULL)
        participants = participants_new(config = config_parse("outboxd.yaml", CONFIG, strlen(CONFIG), NULL), NULL);

    g_autofree char *text = fuzz_text(input);
    g_autoptr(GError) error = NULL;
    TxnRequest request;
    Message params;
    if (!txn_request_read(participants, (Bytes){text, input.length}, &request, &error) ||
        !txn_request_params(&request, "t-1", &params, &error)) {
        fuzz_check_refusal(error);
        return;
    }
    g_free((char *)params.payload.data);
    g_autofree char *spaced = respaced(text);
    TxnRequest again;
    g_assert(txn_request_read(participants, (Bytes){spaced, strlen(spaced)}, &again, NULL));
    g_assert(memcmp(request.hash, again.hash, TXN_HASH_BYTES) == 0);
}
