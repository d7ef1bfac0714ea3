// Replays and discards dead letters, after saying how many.
import { get, post } from "./api.js";
import { confirm } from "./dialog.js";
import { button, h } from "./dom.js";
import { counted, duration, sum } from "./format.js";
import { actions, verbatim } from "./widgets.js";

/** @import { Question } from "./dialog.js" */
/** @import { DeadSummary } from "./types.js" */
/** @typedef {{database: string, route: string | null, cause?: string, id?: string}} Letters */

const DEFAULT_RATE = 100;
const MAX_RATE = 1_000_000;

/**
 * The API's fields that select them.
 * @param {Letters} letters
 */
export const selection = ({ database, route, cause, id }) => ({
  database,
  ...(route === null ? { no_route: true } : { route }),
  ...(cause === undefined ? {} : { cause }),
  ...(id === undefined ? {} : { ids: [id] }),
});

/**
 * @param {number} count
 * @param {Record<string, unknown>} fields
 * @returns {Question}
 */
function replay(count, fields) {
  const rate = h("input", { type: "number", min: "1", max: `${MAX_RATE}`, value: `${DEFAULT_RATE}`, required: true });
  const estimate = h("span", { class: "muted" });
  const showEstimate = () => {
    estimate.textContent = rate.validity.valid ? `takes about ${duration(Math.ceil(count / rate.valueAsNumber))}` : "";
  };
  rate.addEventListener("input", showEstimate);
  showEstimate();
  return {
    body: [
      h("p", {}, "Each is sent again with its own id and a fresh set of retries."),
      count > 1 && h("p", { class: "inline" }, h("label", {}, "Letters a second", rate), estimate),
    ],
    verb: `Replay ${counted(count, "letter")}`,
    async act(signal) {
      /** @type {{databases: {replayed: number, unrouted: number}[]}} */
      const { databases } = await post("dead/replay", { ...fields, rate: rate.valueAsNumber }, signal);
      const unrouted = sum(databases.map((each) => each.unrouted));
      const rest = unrouted > 0 ? ` Still no route takes ${counted(unrouted, "letter")}.` : "";
      return `Replayed ${counted(sum(databases.map((each) => each.replayed)), "letter")}.${rest}`;
    },
  };
}

/**
 * @param {number} count
 * @param {Record<string, unknown>} fields
 * @returns {Question}
 */
function discard(count, fields) {
  return {
    body: [h("p", {}, "A discarded letter is never sent, and later messages of its key go on. This cannot be undone.")],
    verb: `Discard ${counted(count, "letter")}`,
    dangerous: true,
    async act(signal) {
      /** @type {{databases: {discarded: number}[]}} */
      const { databases } = await post("dead/discard", fields, signal);
      return `Discarded ${counted(sum(databases.map((each) => each.discarded)), "letter")}.`;
    },
  };
}

/**
 * Counts afresh, and leaves out what dies later, so that the number shown is the number changed.
 * @param {Letters} letters
 * @param {typeof replay} kind
 * @param {AbortSignal} signal
 * @returns {Promise<Question>}
 */
async function prepare(letters, kind, signal) {
  /** @type {DeadSummary} */
  const { causes, databases } = await get("dead/summary", selection(letters), signal);
  for (const { error } of databases) if (error) throw new Error(error);
  const count = sum(causes.map((group) => group.count));
  const question = kind(count, { ...selection(letters), until: causes[0]?.until });
  if (count === 0) return { ...question, verb: undefined, body: [h("p", {}, "These are no longer dead letters.")] };
  const where = letters.route === null ? "that no route took" : `of route ${letters.route}`;
  const what = h(
    "p",
    {},
    h("strong", {}, counted(count, "dead letter")),
    ` ${where}: `,
    verbatim(letters.id ?? letters.cause ?? ""),
  );
  return { ...question, body: [what, ...question.body] };
}

/**
 * @param {Letters} letters
 * @param {() => void} changed
 */
export function deadActions(letters, changed) {
  /** @type {(verb: string, kind: typeof replay) => HTMLElement} */
  const offer = (verb, kind) =>
    button(verb, async () => {
      if (await confirm(`${verb} dead letters?`, (signal) => prepare(letters, kind, signal))) changed();
    });
  return actions(offer("Replay", replay), offer("Discard", discard));
}
