// The release checklist, as `outboxd doctor` reports it.
import { get } from "./api.js";
import { button, h } from "./dom.js";
import { heading, load, pill } from "./widgets.js";

/** @import { Checklist, Finding, Page, Verdict } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<Verdict, [string, Tone]>} The worst first. */
const VERDICTS = {
  fail: ["failed", "bad"],
  warn: ["warning", "warn"],
  not_checked: ["not checked", "plain"],
  pass: ["passed", "good"],
};
const ORDER = /** @type {Verdict[]} */ (Object.keys(VERDICTS));

/**
 * Findings put commands and settings in backticks.
 * @param {string} text
 */
const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 === 1 ? h("code", {}, part) : part));

/** @param {Finding} finding */
function findingRow({ status, title, check, database, route, subject, evidence, fix }) {
  const places = [check, database && `database ${database}`, route && `route ${route}`, subject].filter(Boolean);
  return h(
    "div",
    { class: "finding" },
    pill(...VERDICTS[status]),
    h("p", {}, h("strong", {}, title), h("span", { class: "muted" }, ` · ${places.join(", ")}`)),
    h("p", {}, ...withCode(evidence)),
    fix && h("p", {}, h("strong", {}, "Fix: "), ...withCode(fix)),
  );
}

/** @param {Checklist} checklist */
function report({ counts, groups, findings }) {
  const totals = ORDER.map((verdict) => {
    const [name, tone] = VERDICTS[verdict];
    return pill(`${name}: ${counts[verdict]}`, counts[verdict] > 0 ? tone : "plain");
  });
  const sections = groups.map(({ line, group, title, status }) => {
    const own = findings.filter((finding) => finding.group === group);
    own.sort((a, b) => ORDER.indexOf(a.status) - ORDER.indexOf(b.status));
    return h(
      "details",
      { class: "card", open: status === "fail" || status === "warn" },
      h("summary", {}, h("h2", {}, line === null ? title : `${line}. ${title}`), pill(...VERDICTS[status])),
      ...own.map(findingRow),
    );
  });
  return [h("p", { class: "pills" }, ...totals), ...sections];
}

/** @type {Page} */
export function checklistPage(_parameters, signal) {
  const content = h("div", { class: "stack" });
  const refresh = () => load(content, async () => report(await get("doctor", {}, signal)));
  refresh();
  return [heading("Checklist", button("Check again", refresh)), content];
}
