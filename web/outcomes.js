// What became of the half message, or the transaction, that has an id.
import { ApiError, get } from "./api.js";
import { address, h } from "./dom.js";
import { fact, failure, pill, verbatim } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { HalfMessage, Transaction } from "./types.js" */

const NO_SUCH_ID = [400, 404];

/**
 * @param {string} title
 * @param {{id: string, state: string}} record
 * @param {boolean} ended
 * @param {...Child} facts
 */
function card(title, { id, state }, ended, ...facts) {
  const tone = ["confirmed", "committed"].includes(state) ? "good" : "plain";
  return h(
    "article",
    { class: "card stack" },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, `${title} `, verbatim(id)),
      pill(state, ended ? tone : "warn"),
      !ended && h("a", { href: address("undecided") }, "Not finished"),
    ),
    h("dl", { class: "fields" }, ...facts),
  );
}

/** @param {HalfMessage} half */
const halfCard = (half) =>
  card(
    "Half message",
    half,
    half.decided_by !== null,
    fact("Topic", verbatim(half.topic)),
    half.msg_key && fact("Key", h("a", { href: address("search", { q: half.msg_key }) }, verbatim(half.msg_key))),
    half.decided_by && fact("Decided by", half.decided_by),
    half.last_error && fact("Last error", verbatim(half.last_error)),
  );

/** @param {Transaction} transaction */
const transactionCard = (transaction) =>
  card(
    "Transaction",
    transaction,
    transaction.finished,
    fact("Name", transaction.name),
    transaction.reason && fact("Reason", verbatim(transaction.reason)),
    transaction.last_error && fact("Last error", verbatim(transaction.last_error)),
  );

/**
 * A card for each that exists, and a banner for each that could not be looked for.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function outcomes(id, signal) {
  /** @type {(path: string, build: (record: any) => HTMLElement) => Promise<HTMLElement[]>} */
  const look = (path, build) =>
    get(`${path}/${encodeURIComponent(id)}`, {}, signal).then(
      (record) => (record.id === id ? [build(record)] : []),
      (error) => (error instanceof ApiError && NO_SUCH_ID.includes(error.status) ? [] : [failure(error)]),
    );
  return (await Promise.all([look("half", halfCard), look("transactions", transactionCard)])).flat();
}
