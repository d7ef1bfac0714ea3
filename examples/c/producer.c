/* Places an order. Usage: producer ID QUANTITY */
#include <libpq-fe.h>
#include <outbox.h>
#include <stdio.h>
#include <stdlib.h>

/* Exiting ends the connection, which rolls the transaction back. */
static void fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(1);
}

static PGresult *run(PGconn *db, const char *sql, int count, char *const *values)
{
    PGresult *result = PQexecParams(db, sql, count, NULL, (const char *const *)values, NULL, NULL, 0);
    if (PQresultStatus(result) == PGRES_FATAL_ERROR)
        fail(PQerrorMessage(db));
    return result;
}

int main(int argc, char **argv)
{
    if (argc != 3 || getenv("DATABASE_URL") == NULL)
        fail("usage: DATABASE_URL=URL producer ID QUANTITY");
    PGconn *db = PQconnectdb(getenv("DATABASE_URL"));
    if (PQsetClientEncoding(db, "UTF8") != 0)
        fail(PQerrorMessage(db));

    PQclear(run(db, "BEGIN", 0, NULL));
    PGresult *order =
        run(db, "INSERT INTO orders (id, quantity) VALUES ($1, $2) RETURNING to_json(orders)", 2, argv + 1);
    OutboxMessage message = {.topic = "order.created", .key = argv[1], .payload = PQgetvalue(order, 0, 0)};
    OutboxError error;
    if (outbox_enqueue(outbox_postgres(db), &message, &error) != OUTBOX_OK)
        fail(error.message);
    PQclear(order);
    PQclear(run(db, "UPDATE stock SET items = items - $1", 1, argv + 2));
    PQclear(run(db, "COMMIT", 0, NULL));
    PQfinish(db);
    return 0;
}
