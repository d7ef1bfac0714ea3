// The outbox and the inbox, on the client that transaction() hands out.
import { createHash } from "node:crypto";

/** The key came before with another payload. */
export class Conflict extends Error {}

export async function transaction(pool, work) {
  const client = await pool.connect();
  const ignore = () => {}; // A lost connection also fails the next query. Unheard, it would end the process.
  client.on("error", ignore);
  try {
    await client.query("BEGIN");
    const result = await work(client);
    const { command } = await client.query("COMMIT");
    if (command !== "COMMIT") throw new Error("an earlier error rolled the transaction back");
    return result;
  } catch (error) {
    await client.query("ROLLBACK").catch(ignore);
    throw error;
  } finally {
    client.off("error", ignore).release();
  }
}

/** Sends the payload if the transaction commits. */
export async function enqueue(client, topic, key, payload) {
  requireTransaction(client);
  const values = [topic, key, JSON.stringify(payload)];
  await client.query("INSERT INTO outbox_message (topic, msg_key, payload) VALUES ($1, $2, $3)", values);
}

/** True for a first delivery, false for a duplicate. */
export async function claim(client, consumer, key, payload) {
  requireTransaction(client);
  const payloadHash = createHash("sha256").update(payload).digest();
  const { rowCount } = await client.query(
    `INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) VALUES ($1, $2, $3)
     ON CONFLICT (consumer, idempotency_key) DO NOTHING`,
    [consumer, key, payloadHash],
  );
  if (rowCount === 1) return true;
  const lookup = "SELECT payload_hash FROM outbox_inbox WHERE consumer = $1 AND idempotency_key = $2";
  const { rows } = await client.query(lookup, [consumer, key]);
  if (!rows[0].payload_hash.equals(payloadHash)) throw new Conflict("the key was used for another payload");
  return false;
}

function requireTransaction(client) {
  if (client.getTransactionStatus?.() !== "T") throw new Error("no transaction is open");
}
