/* Checks each request as it leaves a relay: G1, G3, G4 and G6, and that the sender holds the lease. */
#pragma once

#include "model.h"
#include "process.h"

typedef struct {
    Model *model;
    ModelRoute *route;
} Offer;

Offer offer_check(const Process *process, const RouteConfig *config, const Delivery *delivery);

/* The relay is about to learn the outcome. */
void offer_ended(const Offer *offer, const Delivery *delivery);

/* G3: the message has no other id, and the id no other message. */
void public_id_check(Produced *message, const char *id);
