import { text } from "node:stream/consumers";

const BATCH = 5000;

// The JSON Lines of standard input, in batches to enqueue.
export async function* payloadBatches() {
  const lines = (await text(process.stdin)).split("\n").filter(Boolean);
  for (let start = 0; start < lines.length; start += BATCH) {
    yield lines.slice(start, start + BATCH).map((line) => JSON.parse(line));
  }
}
