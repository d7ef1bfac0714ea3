// The parts that several pages use.
import { ApiError } from "./api.js";
import { button, fill, find, h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { DatabaseEntry } from "./types.js" */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

const TOAST_MS = 8000;
let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = find("#toast");
  fill(element, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MS);
}

/**
 * @param {string} text
 * @param {Tone} tone
 */
export const pill = (text, tone) => h("span", { class: `pill ${tone}` }, text);

/**
 * @param {string} title
 * @param {...Child} tools
 */
export const heading = (title, ...tools) => h("div", { class: "heading" }, h("h1", {}, title), ...tools);

/**
 * @param {string} title
 * @param {string} text
 */
export const empty = (title, text) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, text));

/**
 * An entry of a list of fields.
 * @param {string} title
 * @param {Child} value
 */
export const fact = (title, value) => h("div", {}, h("dt", {}, title), h("dd", {}, value));

export const loading = () => h("p", { class: "loading", role: "status" }, "Loading…");

/**
 * @param {unknown} error
 * @param {...Child} more
 */
export function failure(error, ...more) {
  const hint = error instanceof ApiError && error.hint;
  const text = error instanceof Error ? error.message : String(error);
  return h("div", { class: "banner", role: "alert" }, h("p", {}, text), hint && h("p", {}, hint), ...more);
}

/**
 * A banner for each database that failed. What a page shows beside them is incomplete.
 * @param {DatabaseEntry[]} databases
 */
export const databaseFailures = (databases) =>
  databases.filter((each) => each.error).map((each) => failure(`Database ${each.name} is left out: ${each.error}`));

/**
 * Shows that it is loading, then what `build` makes, or else the error with a way to try again.
 * @param {HTMLElement} place
 * @param {() => Promise<Child[]>} build
 */
export async function load(place, build) {
  if (place.contains(document.activeElement)) find("main").focus({ preventScroll: true });
  const waiting = loading();
  fill(place, waiting);
  const retry = button("Try again", () => load(place, build));
  const content = await build().catch((error) => [failure(error, retry)]);
  if (waiting.parentNode === place) fill(place, ...content); // else a later load has begun
}

/**
 * A table that becomes a list of cards on a narrow screen.
 * @template Row
 * @param {string} label
 * @param {[title: string, cell: (row: Row) => Child, kind?: "number" | "actions" | "wide" | "short"][]} columns
 * @param {Row[]} rows
 */
export function table(label, columns, rows) {
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  /** @param {Row} row */
  const cells = (row) => columns.map(([title, cell, kind]) => h("td", { "data-title": title, class: kind }, cell(row)));
  return h(
    "table",
    { "aria-label": label },
    h("thead", {}, h("tr", {}, ...titles)),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...cells(row)))),
  );
}

/** @param {...Child} buttons */
export const actions = (...buttons) => h("div", { class: "buttons" }, ...buttons);

/**
 * Outside text, which must not reorder what surrounds it.
 * @param {string | null} text
 */
export const verbatim = (text) => (text ? h("bdi", { class: "mono" }, text) : h("span", { class: "muted" }, "–"));
