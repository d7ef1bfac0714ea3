// Builds the page. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | boolean | null | undefined>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "string") element.setAttribute(name, value);
    else element.toggleAttribute(name, value === true);
  }
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  fill(element, ...children);
  return element;
}

/**
 * Like fill, but leaves equal content alone, which keeps the focus and the selection and does not repeat an alert.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const next = element.cloneNode();
  if (next instanceof Element) fill(next, ...children);
  if (!element.isEqualNode(next)) fill(element, ...next.childNodes);
}

/** @param {string} selector */
export function find(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} act
 * @param {Attributes} attributes
 */
export function button(label, act, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/**
 * @param {() => unknown} submit
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function form(submit, attributes, ...children) {
  const element = h("form", attributes, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/**
 * The address of a page of the console. Empty parameters are left out.
 * @param {string} page
 * @param {Record<string, string | null | undefined>} parameters
 */
export function address(page, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, value);
  return query.size > 0 ? `#/${page}?${query}` : `#/${page}`;
}
