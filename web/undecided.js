// Half messages and two-phase transactions that wait for a decision.
import { get, post } from "./api.js";
import { confirm } from "./dialog.js";
import { button, h } from "./dom.js";
import { count, counted, duration, sum } from "./format.js";
import { actions, databaseFailures, empty, heading, load, pill, table, verbatim } from "./widgets.js";

/** @import { HalfList, HalfMessage, Page, Transaction, TransactionList } from "./types.js" */

const LIMIT = 100;

/**
 * @param {HalfMessage} half
 * @param {() => void} refresh
 */
function halfActions({ id }, refresh) {
  /** @type {(verb: string, done: string, effect: string) => HTMLElement} */
  const offer = (verb, done, effect) =>
    button(verb, async () => {
      const act = async (/** @type {AbortSignal} */ signal) => {
        await post(`half/${encodeURIComponent(id)}/${verb.toLowerCase()}`, {}, signal);
        return `${done} ${id}.`;
      };
      const body = [h("p", {}, verbatim(id)), h("p", {}, `${effect} This cannot be undone.`)];
      const question = { body, verb: `${verb} the message`, dangerous: verb === "Cancel", act };
      if (await confirm(`${verb} this half message?`, () => question)) refresh();
    });
  return actions(
    offer("Confirm", "Confirmed", "Do this only if the producer's transaction committed. The message is then sent."),
    offer("Cancel", "Cancelled", "Do this only if the producer's transaction rolled back. The message is never sent."),
  );
}

/**
 * The safe way out once a check works again, since it decides nothing by itself.
 * @param {string} database
 * @param {() => void} refresh
 */
function recheckButton(database, refresh) {
  /** @param {AbortSignal} signal */
  async function act(signal) {
    /** @type {{databases: {rechecked: number}[]}} */
    const { databases } = await post("half/recheck", { database }, signal);
    return `Checking ${counted(sum(databases.map((each) => each.rechecked)), "message")} again.`;
  }
  const effect = `Each unanswered message in ${database} gets all its checks again, and a verdict decides it.`;
  const question = { body: [h("p", {}, effect)], verb: "Check again", act };
  return button(`Check the unanswered in ${database} again`, async () => {
    if (await confirm("Check them again?", () => question)) refresh();
  });
}

/**
 * @param {Transaction} transaction
 * @param {() => void} refresh
 */
function transactionActions({ id, state }, refresh) {
  const effect = state === "committed" ? "Every branch that is left is committed." : "Every branch is rolled back.";
  /** @param {AbortSignal} signal */
  async function act(signal) {
    /** @type {Transaction} */
    const after = await post(`transactions/${encodeURIComponent(id)}/resolve`, {}, signal);
    if (!after.finished) throw new Error(`It is ${after.state}, but a branch has not ended: ${after.last_error}`);
    return `Resolved ${id}: it is ${after.state}.`;
  }
  const caveat = state === "undecided" && "Unless it commits first, it is aborted. ";
  const question = { body: [h("p", {}, verbatim(id)), h("p", {}, caveat, effect)], verb: "Resolve", act };
  return actions(
    button("Resolve", async () => {
      if (await confirm("Resolve this transaction?", () => question)) refresh();
    }),
  );
}

/**
 * @param {HalfList} list
 * @param {() => void} refresh
 */
function halves({ half, databases }, refresh) {
  const failures = databaseFailures(databases);
  if (half.length === 0)
    return failures.length > 0 ? failures : [empty("No undecided half messages", "None waits for its producer.")];
  const withUnanswered = new Set(half.filter((row) => row.state === "unanswered").map((row) => row.database));
  return [
    ...failures,
    withUnanswered.size > 0 && actions(...[...withUnanswered].map((database) => recheckButton(database, refresh))),
    table(
      "Half messages",
      [
        ["Id", (row) => verbatim(row.id)],
        ["Topic and key", (row) => h("div", {}, verbatim(row.topic), h("br"), verbatim(row.msg_key))],
        ["State", (row) => pill(row.state, row.state === "unanswered" ? "bad" : "warn")],
        ["Age", (row) => duration(row.age_seconds), "short"],
        ["Check", (row) => `${row.check}, ${counted(row.checks, "attempt")}`],
        ["Last error", (row) => verbatim(row.last_error), "wide"],
        ["Actions", (row) => halfActions(row, refresh), "actions"],
      ],
      half,
    ),
    databases.some((each) => each.next) && h("p", { class: "muted" }, "There are more: see outboxd half list."),
  ];
}

/**
 * @param {TransactionList} list
 * @param {() => void} refresh
 */
function transactions({ transactions: rows, databases }, refresh) {
  const failures = databaseFailures(databases);
  const total = sum(databases.map((each) => each.unfinished ?? 0));
  if (rows.length === 0)
    return failures.length > 0 ? failures : [empty("No unfinished transactions", "No branch is left prepared.")];
  return [
    ...failures,
    table(
      "Transactions",
      [
        ["Id", (row) => verbatim(row.id)],
        ["Name", (row) => row.name],
        ["State", (row) => pill(row.state, "warn")],
        ["Age", (row) => duration(row.age_seconds), "short"],
        ["Participants", (row) => row.participants.join(", ")],
        ["Last error", (row) => verbatim(row.last_error), "wide"],
        ["Actions", (row) => transactionActions(row, refresh), "actions"],
      ],
      rows,
    ),
    total > rows.length && h("p", { class: "muted" }, `These are the oldest ${rows.length} of ${count(total)}.`),
  ];
}

/** @type {Page} */
export function undecidedPage(_parameters, signal) {
  const halfContent = h("div", { class: "stack" });
  const transactionContent = h("div", { class: "stack" });

  function refresh() {
    load(halfContent, async () => halves(await get("half", { limit: LIMIT }, signal), refresh));
    load(transactionContent, async () => transactions(await get("transactions", { limit: LIMIT }, signal), refresh));
  }

  refresh();
  return [
    heading("Undecided", button("Refresh", refresh)),
    h("h2", {}, "Half messages"),
    halfContent,
    h("h2", {}, "Transactions"),
    transactionContent,
  ];
}
