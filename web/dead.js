// The pages of dead letters: their causes, and the letters of one cause.
import { get } from "./api.js";
import { deadActions, selection } from "./dead-actions.js";
import { address, button, h } from "./dom.js";
import { ago, count, counted, sum } from "./format.js";
import { actions, databaseFailures, empty, heading, load, table, verbatim } from "./widgets.js";

/** @import { Letters } from "./dead-actions.js" */
/** @import { DeadGroup, DeadList, DeadSummary, Page } from "./types.js" */

const PAGE_SIZE = 50;
const CAUSES_SHOWN = 200;

/**
 * @param {DeadSummary} summary
 * @param {() => void} refresh
 */
function causes({ causes: groups, databases }, refresh) {
  const failures = databaseFailures(databases);
  if (groups.length === 0)
    return failures.length > 0
      ? failures
      : [empty("No dead letters", "A message that runs out of retries comes here.")];
  /** @param {DeadGroup} group */
  const place = ({ route, database }) => (route ?? "no route") + (databases.length > 1 ? ` in ${database}` : "");
  /** @param {DeadGroup} group */
  const link = ({ database, route, cause }) =>
    h("a", { href: address("dead", { database, route, cause }) }, verbatim(cause));
  const total = `${counted(sum(groups.map((group) => group.count)), "letter")} in ${counted(groups.length, "group")}`;
  return [
    ...failures,
    h("p", { class: "muted" }, total, groups.length > CAUSES_SHOWN && `; these are the largest ${CAUSES_SHOWN}`),
    table(
      "Causes",
      [
        ["Cause", link, "wide"],
        ["Route", place, "short"],
        ["Letters", (group) => h("strong", {}, count(group.count)), "number"],
        ["Holding a key", (group) => count(group.holding_keys), "number"],
        ["First", (group) => ago(group.oldest_age_seconds), "short"],
        ["Last", (group) => ago(group.newest_age_seconds), "short"],
        ["Actions", (group) => deadActions(group, refresh), "actions"],
      ],
      groups.toSorted((a, b) => b.count - a.count).slice(0, CAUSES_SHOWN),
    ),
  ];
}

/**
 * @param {Letters} group
 * @param {DeadList} list
 * @param {() => void} refresh
 */
function letters(group, { dead, databases }, refresh) {
  const failures = databaseFailures(databases);
  if (dead.length === 0)
    return failures.length > 0 ? failures : [empty("No letters here", "They were replayed or discarded.")];
  const next = databases[0]?.next;
  return [
    table(
      "Letters",
      [
        ["Message", ({ message_id: id }) => h("a", { href: address("search", { q: id }) }, verbatim(id)), "short"],
        ["Topic", (letter) => verbatim(letter.topic)],
        ["Key", (letter) => verbatim(letter.msg_key)],
        ["Died", (letter) => ago(letter.age_seconds), "short"],
        ["Last error", (letter) => verbatim(letter.last_error), "wide"],
        ["Actions", (letter) => deadActions({ ...group, id: letter.message_id }, refresh), "actions"],
      ],
      dead,
    ),
    next && actions(h("a", { class: "button", href: address("dead", { ...group, after: next }) }, "Next page")),
  ];
}

/** @type {Page} */
export function deadPage(parameters, signal) {
  const [database, route, cause] = [parameters.get("database"), parameters.get("route"), parameters.get("cause")];
  const content = h("div", { class: "stack" });
  const group = database === null ? null : { database, route, cause: cause ?? undefined };
  const page = { limit: PAGE_SIZE, after: parameters.get("after") };

  function refresh() {
    load(content, async () =>
      group === null
        ? causes(await get("dead/summary", { route }, signal), refresh)
        : letters(group, await get("dead", { ...selection(group), ...page }, signal), refresh),
    );
  }

  refresh();
  const scope = [route ?? (group && "no route"), cause].filter(Boolean).join(" · ");
  const back = scope !== "" && h("a", { href: address("dead") }, "All causes");
  return [heading("Dead letters", scope !== "" && verbatim(scope), back, button("Refresh", refresh)), content];
}
