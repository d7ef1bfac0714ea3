// The page of routes.
import { activity } from "./activity.js";
import { post } from "./api.js";
import { chart } from "./chart.js";
import { confirm } from "./dialog.js";
import { address, button, h, refill } from "./dom.js";
import { count, counted, duration, rate, sum } from "./format.js";
import { live } from "./freshness.js";
import { empty, heading, pill } from "./widgets.js";

/** @import { Route } from "./activity.js" */
/** @import { Page } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

const PAGE_SIZE = 30;
const BEHIND_SECONDS = 60;

/** @type {Record<string, [Tone, string]>} */
const STATES = {
  running: ["good", ""],
  paused: ["warn", "Messages wait in the backlog."],
  throttled: ["bad", "Only probes are sent until one succeeds: "],
  unserved: ["bad", "No live instance delivers it."],
  unregistered: ["warn", "No instance has started with it yet."],
};

/** @param {Route} route */
const needsAttention = (route) => route.state !== "running" || Boolean(route.dead) || (route.age ?? 0) > BEHIND_SECONDS;

/**
 * @param {string} name
 * @param {"pause" | "resume"} verb
 */
async function askToSwitch(name, verb) {
  const [label, effect] =
    verb === "pause"
      ? ["Pause", "Every instance stops sending on this route. Nothing is lost: messages wait until it is resumed."]
      : ["Resume", "Every instance sends again on this route, starting with its backlog."];
  let switched = false;
  await confirm(`${label} ${name}?`, () => ({
    body: [h("p", {}, effect)],
    verb: label,
    async act(signal) {
      await post(`routes/${encodeURIComponent(name)}/${verb}`, {}, signal);
      switched = true;
      return `${label}d ${name}.`;
    },
  }));
  return switched;
}

/** @param {Route} first */
function routeCard(first) {
  let route = first;
  let switched = { paused: false, at: 0 }; // stands in for the figures until they are newer
  const isPaused = () => (switched.at > activity.readAt ? switched.paused : route.paused);
  const state = h("span", { class: "state" });
  const facts = h("span", { class: "facts" });
  const charts = {
    rate: chart("Rate", "rate", rate),
    backlog: chart("Backlog", "backlog", count),
    age: chart("Oldest", "age", duration),
  };
  const toggle = button("", async () => {
    const paused = !isPaused();
    if (await askToSwitch(route.name, paused ? "pause" : "resume")) switched = { paused, at: Date.now() };
    update(route);
  });

  /** @param {"retrying" | "dead"} field */
  const tally = (field) => `${route.estimated.includes(field) ? "≈ " : ""}${count(route[field] ?? 0)} ${field}`;

  /** @param {Route} latest */
  function update(latest) {
    route = latest;
    const changing = isPaused() ? "paused" : "resuming";
    const name = isPaused() === route.paused ? route.state : changing;
    const [tone, meaning] = STATES[name] ?? ["plain", ""];
    refill(state, pill(name, tone), h("span", { class: "muted" }, meaning, name === "throttled" && route.throttledBy));
    refill(
      facts,
      activity.latest?.databases.length !== 1 && h("span", {}, `from ${route.databases.join(", ")}`),
      route.retrying !== null && h("span", {}, tally("retrying")),
      route.dead === 0 && h("span", {}, tally("dead")),
      Boolean(route.dead) && h("a", { class: "bad", href: address("dead", { route: route.name }) }, tally("dead")),
    );
    toggle.textContent = isPaused() ? "Resume" : "Pause";
    toggle.ariaLabel = `${toggle.textContent} ${route.name}`;
    toggle.hidden = route.state === "unregistered";
    const past = activity.past.get(route.name) ?? [];
    charts.rate.update(past, route.estimated.includes("retrying") || route.estimated.includes("dead"));
    charts.backlog.update(past, route.estimated.includes("backlog"));
    charts.age.update(past, false);
  }

  const element = h(
    "article",
    { class: "card route", "aria-label": route.name },
    h("div", { class: "route-head" }, h("h2", {}, route.name), state, facts, toggle),
    h("div", { class: "charts" }, ...Object.values(charts).map((each) => each.element)),
  );
  return { element, update };
}

function tiles() {
  const { routes, latest } = activity;
  const databases = latest?.databases ?? [];
  /** @param {"rate" | "backlog" | "retrying" | "dead"} field */
  const total = (field) => sum(routes.map((route) => route[field] ?? 0));
  const estimated = [...routes, ...databases].flatMap((each) => each.estimated ?? []);
  /** @type {(value: number, ...fields: string[]) => string} */
  const tally = (value, ...fields) => `${fields.some((field) => estimated.includes(field)) ? "≈ " : ""}${count(value)}`;
  const dead = total("dead") + sum(databases.map((each) => each.unrouted ?? 0));
  const intake = sum(databases.map((each) => each.intake ?? 0));
  /** @type {(title: string, value: string, tone?: Tone) => HTMLElement} */
  const tile = (title, value, tone) => h("div", { class: "card" }, h("dt", {}, title), h("dd", { class: tone }, value));
  return [
    tile("Rate", routes.some((route) => route.rate !== null) ? rate(total("rate")) : "–"),
    tile("Backlog", tally(total("backlog") + intake, "backlog", "intake")),
    tile("Retrying", tally(total("retrying"), "retrying")),
    tile("Dead letters", tally(dead, "dead", "unrouted"), dead > 0 ? "bad" : undefined),
  ];
}

/** @type {Page} */
export function routesPage(_parameters, signal) {
  /** @type {Map<string, ReturnType<typeof routeCard>>} */
  const cards = new Map();
  const totals = h("dl", { class: "tiles" });
  const list = h("div", { class: "stack" });
  const nothing = h("div", { class: "stack" });
  const filter = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name" });
  const onlyTrouble = h("input", { type: "checkbox" });
  let limit = PAGE_SIZE;
  let complete = false;
  const more = button("", () => {
    limit += PAGE_SIZE;
    update();
  });
  more.hidden = true;

  function update() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = activity.routes.filter(
      (route) => route.name.toLowerCase().includes(wanted) && (!onlyTrouble.checked || needsAttention(route)),
    );
    const elements = matches.slice(0, limit).map((route) => {
      const card = cards.get(route.name) ?? routeCard(route);
      cards.set(route.name, card);
      card.update(route);
      return card.element;
    });
    // Putting a card in again would take the focus from it.
    if (elements.length !== list.children.length || elements.some((element, i) => element !== list.children[i]))
      list.replaceChildren(...elements);
    refill(totals, ...(activity.latest?.databases.some((each) => !each.error) ? tiles() : []));
    const none = activity.routes.length === 0;
    refill(
      nothing,
      none && complete && empty("No routes", "Add one under “routes” in the config, then send the relay SIGHUP."),
      !none &&
        matches.length === 0 &&
        empty("No route matches", `There are ${counted(activity.routes.length, "other")}.`),
    );
    more.hidden = matches.length <= limit;
    more.textContent = `Show more of the ${counted(matches.length, "route")}`;
  }

  filter.addEventListener("input", update);
  onlyTrouble.addEventListener("input", update);
  const figures = h("div", { class: "stack" }, totals, list, nothing, more);
  const { indicator, notices } = live(
    figures,
    (allAnswered) => {
      complete = allAnswered;
      update();
    },
    signal,
  );
  return [heading("Routes", indicator, h("label", {}, onlyTrouble, "Needs attention"), filter), notices, figures];
}
