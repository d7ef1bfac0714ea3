/* The signature of Standard Webhooks. liboutbox shares this file, so it uses no GLib. */
#pragma once

#include <openssl/types.h>

#include "core/message_row.h"

#define WEBHOOK_SECRET_PREFIX "whsec_"
#define WEBHOOK_SIGNATURE_LENGTH 47 /* "v1," and 32 bytes in base64 */

/* Any thread may sign with the result. Free it with EVP_MAC_CTX_free. NULL if OpenSSL fails. */
EVP_MAC_CTX *webhook_key_new(const unsigned char *key, size_t length);

/* False if memory ran out. */
bool webhook_sign(const EVP_MAC_CTX *key, const char *id, const char *timestamp, const Bytes *body, size_t body_pieces,
                  char signature[WEBHOOK_SIGNATURE_LENGTH + 1]);
