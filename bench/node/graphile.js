// Usage: graphile.js SETTINGS_JSON enqueue DATABASE_URL KEYS < JSON_LINES
//    or: graphile.js SETTINGS_JSON work DATABASE_URL RECEIVER_URL
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { payloadBatches } from "./payloads.js";
import { poster } from "./post.js";

const [settings, command, connectionString, argument] = process.argv.slice(2);

// The default logger writes a line for every job.
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});

// A named queue runs its jobs by run_at alone, so each needs its own. Read as milliseconds, order numbers are in 1970.
function placeInQueue({ order }, keys) {
  return keys ? { queueName: `order-${order % keys}`, runAt: new Date(order) } : {};
}

if (command === "enqueue") {
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  for await (const payloads of payloadBatches()) {
    await utils.addJobs(
      payloads.map((payload) => ({ identifier: "post", payload, ...placeInQueue(payload, Number(argument)) })),
    );
  }
  await utils.release();
} else {
  const post = poster(argument, 16);
  await run({
    logger,
    taskList: { post: (payload) => post(String(payload.order), payload) },
    preset: { worker: { connectionString, ...JSON.parse(settings) } },
  });
}
