// Usage: graphile.js enqueue DATABASE_URL < JSON_LINES, or graphile.js work DATABASE_URL RECEIVER_URL
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { payloadBatches } from "./payloads.js";
import { poster } from "./post.js";

const [command, connectionString, url] = process.argv.slice(2);

// The default logger writes a line for every job.
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});

if (command === "enqueue") {
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  for await (const payloads of payloadBatches()) {
    await utils.addJobs(payloads.map((payload) => ({ identifier: "post", payload })));
  }
  await utils.release();
} else {
  const post = poster(url, 16);
  await run({
    logger,
    taskList: { post: (payload, { job }) => post(job.id, payload) },
    preset: {
      worker: {
        connectionString,
        concurrentJobs: 64,
        maxPoolSize: 4,
        localQueue: { size: 2000 },
        completeJobBatchDelay: 250,
        failJobBatchDelay: 250,
      },
    },
  });
}
