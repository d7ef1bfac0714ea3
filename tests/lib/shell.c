/*
 * Calls liboutbox on one connection, as told on standard input: a line of words in hex ("-" for NULL) for each line of
 * answer. Usage: shell postgres URL | shell sqlite FILE | shell mysql SOCKET DATABASE
 */
#include <libpq-fe.h>
#include <mysql.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failing_malloc.h"
#include "outbox.h"

#define MAX_WORDS 32
#define CROWD 8

typedef struct {
    const char *word[MAX_WORDS];
    size_t length[MAX_WORDS], count;
} Command;

typedef struct {
    PGconn *postgres;
    MYSQL *mysql;
    sqlite3 *sqlite;
    OutboxDb db;
} Session;

static bool is(const char *word, const char *name)
{
    return word != NULL && strcmp(word, name) == 0;
}

static long number(const char *word)
{
    return word != NULL ? strtol(word, NULL, 10) : 0;
}

static Session session_open(char **where)
{
    Session session = {0};
    if (is(where[0], "postgres")) {
        session.db = outbox_postgres(session.postgres = PQconnectdb(where[1]));
    } else if (is(where[0], "mysql")) {
        session.db = outbox_mysql(session.mysql = mysql_init(NULL));
        mysql_real_connect(session.mysql, NULL, "root", NULL, where[2], 0, where[1], CLIENT_FOUND_ROWS);
    } else {
        sqlite3_open(where[1], &session.sqlite);
        sqlite3_busy_timeout(session.sqlite, 30000);
        session.db = outbox_sqlite(session.sqlite);
    }
    return session;
}

static void session_close(Session *session)
{
    PQfinish(session->postgres);
    mysql_close(session->mysql);
    sqlite3_close(session->sqlite);
}

static bool session_run(Session *session, const char *sql)
{
    if (session->sqlite != NULL)
        return sqlite3_exec(session->sqlite, is(sql, "BEGIN") ? "BEGIN IMMEDIATE" : sql, NULL, NULL, NULL) == SQLITE_OK;
    if (session->mysql != NULL) {
        if (mysql_query(session->mysql, sql) != 0)
            return false;
        mysql_free_result(mysql_store_result(session->mysql));
        return true;
    }
    PGresult *result = PQexec(session->postgres, sql);
    bool ok = PQresultStatus(result) != PGRES_FATAL_ERROR;
    PQclear(result);
    return ok;
}

/* Returns NULL if all went well. */
static void *enqueue_and_claim(void *where)
{
    Session session = session_open(where);
    bool ok = true;
    for (int i = 0; i < 10 && ok; i++) {
        ok = session_run(&session, "BEGIN") &&
             outbox_inbox_claim(session.db, "crowd", (char[]){(char)('0' + i), 0}, "", 0, NULL) <= OUTBOX_DUPLICATE &&
             outbox_enqueue(session.db, &(OutboxMessage){.topic = "crowd"}, NULL) == OUTBOX_OK &&
             session_run(&session, "COMMIT");
    }
    session_close(&session);
    return ok ? NULL : where;
}

static bool run_threads(char **where)
{
    pthread_t threads[CROWD];
    for (int i = 0; i < CROWD; i++)
        pthread_create(&threads[i], NULL, enqueue_and_claim, where);
    bool ok = true;
    for (int i = 0; i < CROWD; i++) {
        void *failure = NULL;
        ok &= pthread_join(threads[i], &failure) == 0 && failure == NULL;
    }
    return ok;
}

/* SQLite forbids carrying an open file across a fork. */
static bool run_children(Session *session, char **where)
{
    session_close(session);
    for (int i = 0; i < CROWD; i++) {
        if (fork() == 0)
            _exit(enqueue_and_claim(where) != NULL);
    }
    bool ok = true;
    for (int i = 0, status = 0; i < CROWD; i++)
        ok &= wait(&status) > 0 && status == 0;
    *session = session_open(where);
    return ok;
}

static OutboxStatus call(Session *session, const Command *command, OutboxError *error)
{
    const char *const *word = command->word;
    if (is(word[0], "claim"))
        return outbox_inbox_claim(session->db, word[1], word[2], word[3], command->length[3], error);
    if (is(word[0], "verify")) {
        OutboxWebhook request = {word[1], word[2], word[3], word[4], command->length[4]};
        return outbox_verify(&request, word + 6, command->count - 6, number(word[5]), error);
    }
    OutboxHeader headers[MAX_WORDS];
    OutboxMessage message = {word[1], word[2], word[3], word[4], word[5], command->length[5], headers};
    message.deliver_at_us = number(word[6]);
    for (size_t i = 7; i < command->count; i += 2)
        headers[message.header_count++] = (OutboxHeader){word[i], word[i + 1]};
    return outbox_enqueue(session->db, &message, error);
}

/* Decodes in place. */
static Command parse(char *line)
{
    Command command = {0};
    for (char *word; command.count < MAX_WORDS && (word = strsep(&line, " ")) != NULL; command.count++) {
        if (word[0] == '-')
            continue;
        size_t length = strcspn(word, "\n") / 2;
        for (size_t i = 0; i < length; i++)
            word[i] = (char)strtol((char[]){word[2 * i], word[2 * i + 1], 0}, NULL, 16);
        word[length] = '\0';
        command.word[command.count] = word;
        command.length[command.count] = length;
    }
    return command;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return puts("the libraries have loaded") < 0;
    Session session = session_open(argv + 1);
    char *line = NULL;
    long failing = 0;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        Command command = parse(line);
        OutboxError error = {""};
        OutboxStatus status = OUTBOX_OK;
        bool ok = true;
        if (is(command.word[0], "sql")) {
            ok = session_run(&session, command.word[1]);
        } else if (is(command.word[0], "threads")) {
            ok = run_threads(argv + 1);
        } else if (is(command.word[0], "children")) {
            ok = run_children(&session, argv + 1);
        } else if (is(command.word[0], "fail")) {
            failing = number(command.word[1]);
        } else {
            fail_allocation(failing);
            status = call(&session, &command, &error);
            if (failing > 0 && !allocation_has_failed())
                error = (OutboxError){"no allocation failed"};
            fail_allocation(failing = 0);
        }
        printf("%d %.*s\n", ok ? status : OUTBOX_FAILED, (int)strcspn(error.message, "\n"), error.message);
        fflush(stdout);
    }
    free(line);
    session_close(&session);
    return 0;
}
