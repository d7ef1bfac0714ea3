import express from "express";
import pg from "pg";
import { Webhook, WebhookVerificationError } from "standardwebhooks";
import { Conflict, claim, enqueue, transaction } from "./outbox.js";

export const app = express();
export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on("error", console.error);
const webhook = new Webhook(process.env.WEBHOOK_SECRET);

// The producer.
app.post("/orders", express.json(), async ({ body: order }, response) => {
  await transaction(pool, async (client) => {
    await client.query("INSERT INTO orders (id, quantity) VALUES ($1, $2)", [order.id, order.quantity]);
    await enqueue(client, "order.created", order.id, order);
    await client.query("UPDATE stock SET items = items - $1", [order.quantity]);
  });
  response.sendStatus(201);
});

// The consumer. It needs the body's exact bytes.
app.post("/shipping", express.raw({ type: "*/*", limit: "16mb" }), async ({ body, headers }, response) => {
  try {
    const order = webhook.verify(body, headers);
    const keys = new Set([headers["webhook-id"], headers["idempotency-key"].replaceAll('"', "")]);
    const first = await transaction(pool, async (client) => {
      for (const key of keys) if (!(await claim(client, "shipping", key, body))) return false;
      await client.query("INSERT INTO shipments (order_id, quantity) VALUES ($1, $2)", [order.id, order.quantity]);
      return true;
    });
    response.sendStatus(first ? 201 : 200);
  } catch (error) {
    if (error instanceof WebhookVerificationError) response.status(401).send("bad signature");
    else if (error instanceof Conflict) response.status(409).send(error.message);
    else if (error.code?.startsWith("23")) response.status(422).send("the shipment breaks a constraint");
    else throw error; // A 500, which the relay retries.
  }
});

app.listen(process.env.PORT, "127.0.0.1");
