// Usage: pg-boss.js enqueue DATABASE_URL < JSON_LINES, or pg-boss.js work DATABASE_URL RECEIVER_URL
import { setTimeout as sleep } from "node:timers/promises";
import { PgBoss } from "pg-boss";
import { payloadBatches } from "./payloads.js";
import { poster } from "./post.js";

const QUEUE = "post";
const LOOPS = 3;

const [command, connectionString, url] = process.argv.slice(2);
const boss = new PgBoss({ connectionString, max: 4, supervise: false, schedule: false });
boss.on("error", console.error);
await boss.start();

// Faster than boss.work(). A failed POST ends the process, and with it the measurement.
async function work(post) {
  for (;;) {
    const jobs = await boss.fetch(QUEUE, { batchSize: 1000 });
    if (jobs.length === 0) {
      await sleep(500);
      continue;
    }
    await Promise.all(jobs.map((job) => post(job.id, job.data)));
    await boss.complete(
      QUEUE,
      jobs.map((job) => job.id),
    );
  }
}

if (command === "enqueue") {
  await boss.createQueue(QUEUE);
  for await (const payloads of payloadBatches()) {
    await boss.insert(
      QUEUE,
      payloads.map((data) => ({ data })),
    );
  }
  await boss.stop();
} else {
  const post = poster(url, 16);
  await Promise.all(Array.from({ length: LOOPS }, () => work(post)));
}
