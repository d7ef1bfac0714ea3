// How the pages that show polled figures say whether those can be trusted.
import { activity, watch } from "./activity.js";
import { h, refill } from "./dom.js";
import { ago } from "./format.js";
import { databaseFailures, failure, loading } from "./widgets.js";

const LIVE_SECONDS = 5;

/**
 * Keeps `figures` up to date through `update`, and dims it while the relay is silent.
 * @param {HTMLElement} figures
 * @param {(complete: boolean) => void} update told whether every database answered
 * @param {AbortSignal} signal
 */
export function live(figures, update, signal) {
  const indicator = h("span");
  const notices = h("div", { class: "stack" });
  watch(() => {
    const { latest, error } = activity;
    const seconds = (Date.now() - activity.readAt) / 1000;
    const failures = databaseFailures(latest?.databases ?? []);
    const age = seconds < LIVE_SECONDS && !error ? "Live" : `Read ${ago(seconds)}`;
    indicator.hidden = latest === null || failures.length === latest.databases.length;
    indicator.className = `live ${error || failures.length > 0 ? "bad" : "good"}`;
    indicator.textContent = age;
    figures.classList.toggle("stale", Boolean(error));
    if (error) refill(notices, failure(error, latest && h("p", {}, "The figures below are out of date.")));
    else refill(notices, ...(latest === null ? [loading()] : failures));
    if (latest !== null) update(failures.length === 0);
  }, signal);
  return { indicator, notices };
}
