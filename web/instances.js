// The page of instances, by database.
import { activity } from "./activity.js";
import { h, refill } from "./dom.js";
import { counted, duration } from "./format.js";
import { live } from "./freshness.js";
import { empty, heading, pill, table, verbatim } from "./widgets.js";

/** @import { DatabaseActivity, Instance, Page } from "./types.js" */

const LEASES_SHOWN = 40;

/** @param {Instance} instance */
function leases({ leases: names }) {
  if (names.length === 0) return h("span", { class: "muted" }, "none: it stands by");
  const rest = names.length - LEASES_SHOWN;
  const shown = names.slice(0, LEASES_SHOWN).map((name) => pill(name, "plain"));
  return h("div", { class: "pills" }, ...shown, rest > 0 && `and ${rest} more`);
}

/** @param {DatabaseActivity} database */
function section({ name, instances = [], intake, intake_oldest_age_seconds: lag }) {
  const waiting = intake ? `${counted(intake, "message")} to sequence, the oldest for ${duration(lag ?? 0)}` : "";
  return h(
    "section",
    { class: "stack" },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, `Database ${name}`),
      instances.length === 1 && pill("no standby", "warn"),
      h("span", { class: "muted" }, waiting || "The sequencer is up to date."),
    ),
    instances.length === 0
      ? empty("No live instance", "Nothing is delivered from this database.")
      : table(
          `Instances on ${name}`,
          [
            ["Instance", (each) => verbatim(each.name), "short"],
            ["State", (each) => (each.leaving ? pill("leaving", "warn") : pill("live", "good"))],
            ["Up for", (each) => duration(each.uptime_seconds), "short"],
            ["Leases", leases, "wide"],
          ],
          instances,
        ),
  );
}

/** @type {Page} */
export function instancesPage(_parameters, signal) {
  const figures = h("div", { class: "stack" });
  const answered = () => activity.latest?.databases.filter((each) => !each.error) ?? [];
  const { indicator, notices } = live(figures, () => refill(figures, ...answered().map(section)), signal);
  return [heading("Instances", indicator), notices, figures];
}
