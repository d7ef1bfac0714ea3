package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

type Order struct {
	ID       string `json:"id"`
	Quantity int    `json:"quantity"`
}

type Shop struct {
	db      *pgxpool.Pool
	webhook *standardwebhooks.Webhook
}

// placeOrder is the producer.
func (s Shop) placeOrder(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	var order Order
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		http.Error(w, "not an order", http.StatusBadRequest)
		return
	}
	answer(w, true, pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO orders (id, quantity) VALUES ($1, $2)", order.ID, order.Quantity); err != nil {
			return err
		}
		if err := Enqueue(ctx, tx, "order.created", order.ID, order); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "UPDATE stock SET items = items - $1", order.Quantity)
		return err
	}))
}

// ship is the consumer.
func (s Shop) ship(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 16<<20))
	id, key := r.Header.Get("webhook-id"), strings.Trim(r.Header.Get("idempotency-key"), `"`)
	if err != nil || key == "" || s.webhook.Verify(body, r.Header) != nil {
		http.Error(w, "bad signature or missing header", http.StatusUnauthorized)
		return
	}
	var first bool
	err = pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) (err error) {
		if first, err = Claim(ctx, tx, "shipping", id, body); first && key != id {
			first, err = Claim(ctx, tx, "shipping", key, body)
		}
		if !first {
			return err
		}
		var order Order
		if err = json.Unmarshal(body, &order); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, "INSERT INTO shipments (order_id, quantity) VALUES ($1, $2)", order.ID, order.Quantity)
		return err
	})
	answer(w, first, err)
}

func answer(w http.ResponseWriter, created bool, err error) {
	var refusal *pgconn.PgError
	switch {
	case errors.Is(err, ErrConflict):
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.As(err, &refusal) && strings.HasPrefix(refusal.Code, "23"):
		http.Error(w, "it breaks a constraint", http.StatusUnprocessableEntity)
	case err != nil: // The relay retries this.
		log.Print(err)
		w.WriteHeader(http.StatusInternalServerError)
	case created:
		w.WriteHeader(http.StatusCreated)
	}
}

func main() {
	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	webhook, err := standardwebhooks.NewWebhook(os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	shop := Shop{db, webhook}
	http.HandleFunc("POST /orders", shop.placeOrder)
	http.HandleFunc("POST /shipping", shop.ship)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
