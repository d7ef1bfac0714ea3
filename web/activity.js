// Polls the routes' and instances' figures while the page is visible, and keeps their recent past for the charts.
import { get } from "./api.js";
import { sum } from "./format.js";

/** @import { Activity, RouteRow } from "./types.js" */
/** @typedef {{at: number, rate: number | null, backlog: number | null, age: number | null}} Point */
/** @typedef {ReturnType<typeof combine>} Route */

const POLL_MS = 2000;
const TIMEOUT_MS = 8000;
const PAST_MS = 10 * 60_000;
const STATES_WORST_FIRST = ["unregistered", "unserved", "throttled", "paused", "running"];

export const activity = {
  /** @type {Activity | null} */
  latest: null,
  /** @type {Route[]} */
  routes: [],
  /** When the oldest of those figures was read. */
  readAt: 0,
  /** @type {unknown} Why the last poll failed, or null. */
  error: null,
  /** @type {Map<string, Point[]>} */
  past: new Map(),
};

const updates = new EventTarget();

/**
 * Calls the listener now and after each poll.
 * @param {() => void} listener
 * @param {AbortSignal} signal
 */
export function watch(listener, signal) {
  updates.addEventListener("update", listener, { signal });
  listener();
}

/**
 * One route over all of its databases.
 * @param {string} name
 * @param {RouteRow[]} rows
 */
function combine(name, rows) {
  /** @param {"rate" | "backlog" | "retrying" | "dead"} field */
  const total = (field) => (rows.some((row) => row[field] === null) ? null : sum(rows.map((row) => row[field] ?? 0)));
  return {
    name,
    databases: rows.map((row) => row.database),
    state: STATES_WORST_FIRST.find((state) => rows.some((row) => row.state === state)) ?? "running",
    paused: rows.some((row) => row.state === "paused"),
    throttledBy: rows.find((row) => row.throttled_by)?.throttled_by,
    estimated: rows.flatMap((row) => row.estimated),
    rate: total("rate"),
    backlog: total("backlog"),
    retrying: total("retrying"),
    dead: total("dead"),
    age: total("backlog") === null ? null : Math.max(...rows.map((row) => row.oldest_age_seconds ?? 0)),
  };
}

/** @param {Activity} latest */
function record(latest) {
  const now = Date.now();
  const routes = [...Map.groupBy(latest.routes, (row) => row.route)].map(([name, rows]) => combine(name, rows));
  const oldest = Math.max(0, ...latest.databases.map((each) => (each.error ? 0 : (each.sample_age_seconds ?? 0))));
  routes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  Object.assign(activity, { latest, routes, readAt: now - oldest * 1000, error: null });
  for (const { name, rate, backlog, age } of routes) {
    const past = activity.past.get(name)?.filter((point) => point.at > now - PAST_MS) ?? [];
    activity.past.set(name, [...past, { at: now, rate, backlog, age }]);
  }
}

/**
 * Polls until the signal, and then forgets everything.
 * @param {AbortSignal} signal
 */
export function startPolling(signal) {
  let timer = 0;
  let asking = false;

  async function poll() {
    clearTimeout(timer);
    if (asking || document.hidden || signal.aborted) return;
    asking = true;
    if (Date.now() - activity.readAt > TIMEOUT_MS) updates.dispatchEvent(new Event("update")); // to show their age
    try {
      record(await get("activity", {}, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)])));
    } catch (error) {
      if (signal.aborted) return;
      activity.error = error;
    }
    asking = false;
    timer = setTimeout(poll, POLL_MS);
    updates.dispatchEvent(new Event("update"));
  }

  signal.addEventListener("abort", () =>
    Object.assign(activity, { latest: null, routes: [], error: null, past: new Map() }),
  );
  document.addEventListener("visibilitychange", poll, { signal });
  poll();
}
