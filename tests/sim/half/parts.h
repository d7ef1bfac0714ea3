/*
 * Half messages (G9): the real rules, store and check steps on two in-memory databases. Applications and the threads of
 * instances are simulated. Calls are lost, repeated and overtaken, commits fail or are not heard of, and instances die.
 */
#pragma once

#include "../world.h"
#include "txn/half_check.h"

#define INSTANCES 3
#define MAX_ORDERS 60
#define WEB_CHECKER "web"
#define OWN_CHECKER "own/shop"

typedef enum {
    BUSINESS_NOT_BEGUN,
    BUSINESS_RUNNING,
    BUSINESS_COMMITTED,
    BUSINESS_FAILED, /* or it never will begin */
} Business;

/* One business transaction, and the truth about it. */
typedef struct {
    char id[16];
    bool has_decision_row;
    MessageRow message;
    Business business;
    bool reserved;  /* the application has heard so */
    HalfState told; /* the decision that a caller was told of, or HALF_ABSENT */
    int releases;
} Order;

typedef struct {
    HalfPolicy policy;
    double fault_rate;
    Db *home, *shop;
    Order orders[MAX_ORDERS];
    int order_count;
    int pending; /* steps that applications and their calls have yet to take */
} Cast;

extern Cast cast;

Order *order_named(const char *id);
bool has_fault(void);

/* Mostly short, and sometimes longer than a check or a claim. */
int64_t some_time(void);
void after(int64_t delay_us, void (*step)(void *data), void *data);

void databases_begin(void);
void databases_end(void);
int64_t count_rows(Db *db, const char *rows);

/* Judges what the last transaction at home enqueued. */
void audit_releases(void);

void application_start(void *data); /* an Order */
/* Only answers that reach the application. */
void application_hear(Order *order, HalfAction action, const HalfChange *change);
CalleeAnswer application_answer_check(const char *id);

void instances_begin(void);
void instances_end(void);
void instance_call(Order *order, HalfAction action);
void instance_kill_one(void);
