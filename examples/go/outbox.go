package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
)

// ErrConflict means that the key came before with another payload.
var ErrConflict = errors.New("the key was used for another payload")

// Enqueue sends the payload if tx commits. A pool or a bare connection is not a pgx.Tx, and does not compile.
func Enqueue(ctx context.Context, tx pgx.Tx, topic, key string, payload any) error {
	text, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, "INSERT INTO outbox_message (topic, msg_key, payload) VALUES ($1, $2, $3)",
		topic, key, string(text))
	return err
}

// Claim reports whether this is the first delivery. Call it before the effect.
func Claim(ctx context.Context, tx pgx.Tx, consumer, key string, payload []byte) (bool, error) {
	payloadHash := sha256.Sum256(payload)
	tag, err := tx.Exec(ctx, `INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) VALUES ($1, $2, $3)
		ON CONFLICT (consumer, idempotency_key) DO NOTHING`, consumer, key, payloadHash[:])
	if err != nil || tag.RowsAffected() == 1 {
		return err == nil, err
	}
	var stored []byte
	err = tx.QueryRow(ctx, "SELECT payload_hash FROM outbox_inbox WHERE consumer = $1 AND idempotency_key = $2",
		consumer, key).Scan(&stored)
	if err == nil && !bytes.Equal(stored, payloadHash[:]) {
		err = ErrConflict
	}
	return false, err
}
