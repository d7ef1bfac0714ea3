package main

import (
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/jackc/pgx/v5"
)

func init() {
	http.HandleFunc("POST /outside", func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		connection, _ := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
		defer connection.Close(ctx)
		tx, _ := connection.Begin(ctx)
		tx.Commit(ctx)
		if errors.Is(Enqueue(ctx, tx, "order.created", "outside", 1), pgx.ErrTxClosed) {
			io.WriteString(w, "refused")
		}
	})
}
