/* What a check works with, and how it says what it found. Only for this folder and ops/doctor.c. */
#pragma once

#include "db/db.h"
#include "ops/doctor.h"

/* From best to worst. */
typedef enum {
    VERDICT_PASS,
    VERDICT_NOT_CHECKED,
    VERDICT_WARN,
    VERDICT_FAIL,
    VERDICTS,
} Verdict;

extern const char *const VERDICT_NAMES[VERDICTS];

typedef struct Exam Exam;

typedef enum {
    SCOPE_CONFIG,   /* once */
    SCOPE_ROUTE,    /* for each route of the config */
    SCOPE_DATABASE, /* for each database that has the schema, on its own thread */
    SCOPE_GATE,     /* for each database, before those; if it finds a failure, they are not checked */
} Scope;

typedef struct {
    const char *name;
    const char *title; /* what a pass means */
    Scope scope;
    /* Adds any number of findings. An error becomes one more, as not checked. */
    bool (*run)(Exam *exam, GError **error);
} Check;

typedef struct {
    int line; /* 0 for what is no red line */
    const char *name;
    const char *title;
    const Check *checks; /* ends with {0} */
} Group;

extern const Group TRANSACTIONS_GROUP, RETRIES_GROUP, CONSUMERS_GROUP, INSTANCES_GROUP, STORAGE_GROUP, ALERTS_GROUP,
    SERVER_GROUP;

struct Exam {
    const Config *config;
    const DoctorRequest *request;
    const Group *group;
    const Check *check;
    Db *db; /* in a database's scope */
    /* What the next finding is about. Each may be NULL, and a check may set them. */
    const DatabaseConfig *database;
    const RouteConfig *route;
    const char *subject; /* a channel or a reconcile query */
    Result *findings;
    Verdict last;
};

/* Each adds a finding with this evidence and returns true, for `return exam_pass(...)`. */
bool exam_find(Exam *exam, Verdict verdict, const char *fix, const char *format, ...) G_GNUC_PRINTF(4, 5);
#define exam_pass(exam, ...) exam_find(exam, VERDICT_PASS, NULL, __VA_ARGS__)

/* The error's hint is the fix, where it has one. */
bool exam_find_error(Exam *exam, Verdict verdict, const char *fix, const GError *error);

/* Not checked, for lack of a right or an answer; any other error is a failure. */
bool exam_judge_error(Exam *exam, const char *fix, const GError *error);

/* "a, b, c and 7 more". Free with g_free. */
char *exam_list(const GPtrArray *names);

/* A duration as the config writes it, "forever" included. Free with g_free. */
char *exam_duration(int64_t duration_us);

/* A connection to the exam's database for users' statements. */
Db *exam_open_for_users(const Exam *exam, GError **error);

#define EXAM_TIMEOUT_US (5 * SECOND)
