/* Where other threads leave what they have finished for the control thread. */
#pragma once

#include "relay/relay.h"

typedef struct Mailbox Mailbox;

Mailbox *mailbox_new(void);
void mailbox_free(Mailbox *mailbox);

/* Any thread. */
void mailbox_post_job(Mailbox *mailbox, Job *job);
void mailbox_post_deliveries(Delivery **deliveries, size_t count, void *mailbox);

/* Readable while there is mail. */
int mailbox_fd(const Mailbox *mailbox);

void mailbox_hand_over(Mailbox *mailbox, Relay *relay);
