// Finds messages by id or key, and tells what became of each.
import { ApiError, get } from "./api.js";
import { deadActions } from "./dead-actions.js";
import { address, form, h } from "./dom.js";
import { counted, time } from "./format.js";
import { outcomes } from "./outcomes.js";
import { databaseFailures, empty, fact, heading, load, pill, verbatim } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Found, Leg, Page, Story } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

const ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** @type {Record<Leg["status"], [string, Tone]>} */
const STATUSES = {
  INIT: ["waiting", "plain"],
  FAIL: ["retrying", "warn"],
  SUCCESS: ["delivered", "good"],
  DEAD: ["dead", "bad"],
  DISCARDED: ["discarded", "plain"],
};

/**
 * @param {string | null} at
 * @param {Tone} tone
 * @param {...Child} what
 */
const step = (at, tone, ...what) =>
  h("li", { class: tone }, h("span", {}, ...what), at && h("time", { datetime: at }, time(at)));

/**
 * @param {Story} story
 * @param {Leg} leg
 * @param {() => void} refresh
 */
function timeline(story, leg, refresh) {
  const [status, tone] = STATUSES[leg.status];
  const blocker = leg.blocked_by && h("a", { href: address("search", { q: leg.blocked_by }) }, "See that message");
  return h(
    "section",
    { class: "leg" },
    h(
      "div",
      { class: "heading" },
      h("h3", {}, leg.route ?? "No route"),
      pill(status, tone),
      h("span", { class: "muted" }, counted(leg.attempts, "attempt")),
      leg.status === "DEAD" &&
        deadActions({ database: story.database, route: leg.route, id: story.message_id }, refresh),
    ),
    h(
      "ol",
      { class: "timeline" },
      step(story.created_at, "plain", "Enqueued"),
      story.deliver_at && step(story.deliver_at, "plain", "Not to be sent before"),
      ...leg.errors.map(({ at, error }) => step(at, "warn", "Failed: ", verbatim(error))),
      step(leg.ended_at, tone, leg.reason.charAt(0).toUpperCase() + leg.reason.slice(1), ". ", blocker),
      leg.next_attempt_at && step(leg.next_attempt_at, "plain", "Next attempt"),
    ),
  );
}

/**
 * @param {Story} story
 * @param {() => void} refresh
 */
function storyCard(story, refresh) {
  const key = story.msg_key;
  return h(
    "article",
    { class: "card stack" },
    h("div", { class: "heading" }, h("h2", {}, verbatim(story.message_id)), story.erased && pill("erased", "warn")),
    h(
      "dl",
      { class: "fields" },
      fact("Topic", verbatim(story.topic)),
      fact("Key", key ? h("a", { href: address("search", { q: key }) }, verbatim(key)) : verbatim(null)),
      fact("Idempotency key", verbatim(story.idempotency_key)),
      fact("Database", story.database),
      fact("Kept in", story.kept_in ?? "–"),
    ),
    ...story.routes.map((leg) => timeline(story, leg, refresh)),
    story.routes.length === 0 && h("p", { class: "muted" }, "None of the present routes takes it."),
  );
}

/**
 * Keys can look like ids, and can have spaces around them that a pasted id or key has only by accident.
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<Found | null>}
 */
async function find(text, signal) {
  const trimmed = text.trim();
  const lookups = [...new Set([text, trimmed])].map((key) => () => get("messages", { key }, signal));
  if (ID.test(trimmed)) lookups.unshift(() => get(`messages/${trimmed}`, {}, signal));
  for (const lookup of lookups) {
    try {
      return await lookup();
    } catch (error) {
      const isNoId = lookup === lookups[0] && ID.test(trimmed);
      if (!(error instanceof ApiError && (error.status === 404 || (isNoId && error.status === 400)))) throw error;
    }
  }
  return null;
}

/** @type {Page} */
export function searchPage(parameters, signal) {
  const text = parameters.get("q") ?? "";
  const input = h("input", {
    type: "search",
    value: text,
    placeholder: "Message id or key",
    "aria-label": "Message id or key",
    autocapitalize: "off",
    spellcheck: "false",
    autofocus: text === "",
  });
  const content = h("div", { class: "stack" });

  async function results() {
    if (text.trim() === "")
      return [empty("Find a message", "Give its id or key, or the id of a half message or a transaction.")];
    const [found, others] = await Promise.all([find(text, signal), outcomes(text.trim(), signal)]);
    if (found === null && others.length > 0) return others;
    if (found === null)
      return [
        empty("No such message", "Its transaction may be open or rolled back, or retention may have deleted it."),
      ];
    return [
      ...databaseFailures(found.databases),
      ...others,
      found.databases.some((each) => each.more) && h("p", { class: "muted" }, "The key also has older messages."),
      ...found.messages.toReversed().map((story) => storyCard(story, refresh)),
    ];
  }

  function refresh() {
    load(content, results);
  }

  function submit() {
    if (input.value === text) refresh();
    else location.hash = address("search", { q: input.value });
  }

  refresh();
  const box = form(submit, { class: "search", role: "search" }, input, h("button", { class: "primary" }, "Search"));
  return [heading("Search"), box, content];
}
