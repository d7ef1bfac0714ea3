import { enqueue } from "./outbox.js";
import { app, pool } from "./shop.js";

app.post("/outside", async (_, response) => {
  const client = await pool.connect();
  const tries = await Promise.allSettled([pool, client].map((each) => enqueue(each, "order.created", "outside", 1)));
  client.release();
  response.send(tries.every(({ reason }) => reason?.message === "no transaction is open") ? "refused" : "accepted");
});
