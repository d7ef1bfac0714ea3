// A figure with a line of its recent past.
import { fill, h, setAttributes } from "./dom.js";
import { duration } from "./format.js";

/** @import { Point } from "./activity.js" */

const WIDTH = 300;
const HEIGHT = 56;
const MARGIN = 2;
const MIN_SPAN_MS = 20_000;
const MIN_SCALES = { rate: 1, backlog: 500, age: 10 }; // so that what is merely in flight does not look like trouble
const GAP_MS = 10_000; // points further apart are not joined: nothing is known in between

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  return element;
}

/**
 * The unbroken stretches of a field's values.
 * @param {Point[]} points
 * @param {"rate" | "backlog" | "age"} field
 */
function stretches(points, field) {
  /** @type {{at: number, value: number}[][]} */
  const all = [];
  let joinUntil = 0;
  for (const { at, [field]: value } of points) {
    if (value !== null && at > joinUntil) all.push([]);
    if (value !== null) all.at(-1)?.push({ at, value });
    joinUntil = value === null ? 0 : at + GAP_MS;
  }
  return all;
}

/**
 * @param {string} title
 * @param {"rate" | "backlog" | "age"} field
 * @param {(value: number) => string} format
 */
export function chart(title, field, format) {
  const value = h("strong");
  const scale = h("span", { class: "scale" });
  const area = svg("path", { class: "area" });
  const line = svg("path", { class: "line" });
  const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  plot.append(area, line);

  /**
   * @param {Point[]} points
   * @param {boolean} estimated
   */
  function update(points, estimated) {
    const last = points.at(-1);
    const now = last?.at ?? 0;
    const span = Math.max(now - (points[0]?.at ?? now), MIN_SPAN_MS);
    const peak = Math.max(0, ...points.map((point) => point[field] ?? 0));
    const x = (/** @type {number} */ at) => (WIDTH * (1 - (now - at) / span)).toFixed(1);
    const y = (/** @type {number} */ level) =>
      (HEIGHT - MARGIN - (level / Math.max(peak, MIN_SCALES[field])) * (HEIGHT - 2 * MARGIN)).toFixed(1);
    const paths = stretches(points, field).map((stretch) => ({
      line: `M${stretch.map((point) => `${x(point.at)},${y(point.value)}`).join("L")}h0`,
      foot: `V${HEIGHT}H${x(stretch[0]?.at ?? now)}Z`,
    }));
    line.setAttribute("d", paths.map((path) => path.line).join(""));
    area.setAttribute("d", paths.map((path) => path.line + path.foot).join(""));
    const current = last?.[field] ?? null;
    value.textContent = current === null ? "–" : `${estimated ? "≈ " : ""}${format(current)}`;
    fill(scale, h("span", {}, `peak ${format(peak)}`), h("span", { class: "span" }, `last ${duration(span / 1000)}`));
  }

  const caption = h("figcaption", {}, h("span", {}, title), value);
  return { element: h("figure", { class: `chart ${field}` }, caption, plot, scale), update };
}
