/* Standard Webhooks signatures. Any thread may use a signer. */
#pragma once

#include "core/message.h"

typedef struct Signer Signer;

/* keys: GBytes. */
Signer *signer_new(const GPtrArray *keys);
void signer_free(Signer *signer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Signer, signer_free)

/* Appends the webhook- header lines: the id, the time in seconds, and a signature for each key if there is any. */
void signer_add_headers(const Signer *signer, GString *lines, const char *id, int64_t now_us, const Bytes *body,
                        size_t body_pieces);
