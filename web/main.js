// The frame: signing in, the theme, and which page is shown.
import { activity, startPolling, watch } from "./activity.js";
import { hasToken, session, setToken } from "./api.js";
import { checklistPage } from "./checklist.js";
import { deadPage } from "./dead.js";
import { address, fill, find, h, setAttributes } from "./dom.js";
import { instancesPage } from "./instances.js";
import { routesPage } from "./routes.js";
import { searchPage } from "./search.js";
import { signInPage } from "./sign-in.js";
import { undecidedPage } from "./undecided.js";
import { empty } from "./widgets.js";

const THEME_KEY = "outboxd-theme";
const IN_DOUBT_SECONDS = 60;
const PAGES = [
  { name: "routes", title: "Routes", build: routesPage },
  { name: "instances", title: "Instances", build: instancesPage },
  { name: "dead", title: "Dead letters", build: deadPage },
  { name: "search", title: "Search", build: searchPage },
  { name: "undecided", title: "Undecided", build: undecidedPage },
  { name: "checklist", title: "Checklist", build: checklistPage },
].map((page) => ({ ...page, link: h("a", { href: address(page.name) }, page.title) }));

let signedIn = new AbortController();
let shown = new AbortController();

/**
 * @param {string} title
 * @param {(signal: AbortSignal) => import("./dom.js").Child[]} build
 */
function show(title, build) {
  shown.abort();
  shown = new AbortController();
  document.querySelector("dialog")?.close();
  document.title = `${title} · outboxd`;
  const main = find("main");
  fill(main, ...build(shown.signal));
  const first = main.querySelector("[autofocus]");
  (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function navigate() {
  const [, name, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const page = PAGES.find((each) => each.name === (name || "routes"));
  for (const each of PAGES) setAttributes(each.link, { "aria-current": each === page && "page" });
  if (page === undefined) show("Not found", () => [empty("No such page", "Choose one above.")]);
  else show(page.title, (signal) => page.build(new URLSearchParams(query), signal));
}

function markTrouble() {
  const databases = activity.latest?.databases ?? [];
  /** @type {Record<string, boolean>} */
  const troubled = {
    dead: activity.routes.some((route) => route.dead) || databases.some((each) => each.unrouted),
    undecided: databases.some(
      (each) => each.half_unanswered || (each.transaction_oldest_age_seconds ?? 0) > IN_DOUBT_SECONDS,
    ),
  };
  for (const { name, link } of PAGES) {
    link.classList.toggle("marked", troubled[name] === true);
    setAttributes(link, { title: troubled[name] === true && "Needs attention" });
  }
}

function enter() {
  signedIn = new AbortController();
  const { signal } = signedIn;
  fill(find("nav"), ...PAGES.map((page) => page.link));
  find("#sign-out").hidden = false;
  addEventListener("hashchange", navigate, { signal });
  session.addEventListener("refused", () => leave("The relay did not accept the token."), { signal });
  startPolling(signal);
  watch(markTrouble, signal);
  navigate();
}

/** @param {string} [complaint] */
function leave(complaint) {
  signedIn.abort();
  setToken(null);
  fill(find("nav"));
  find("#sign-out").hidden = true;
  /** @param {string} token */
  const accept = (token) => {
    setToken(token);
    enter();
  };
  show("Sign in", () => [signInPage(accept, complaint)]);
}

/** @param {string | null} theme null follows the system */
function setTheme(theme) {
  setAttributes(document.documentElement, { "data-theme": theme });
  find("#theme").textContent = `Theme: ${theme ?? "auto"}`;
  if (theme === null) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, theme);
}

find("#theme").addEventListener("click", () => {
  const themes = [null, "dark", "light"];
  setTheme(themes[themes.indexOf(localStorage.getItem(THEME_KEY)) + 1] ?? null);
});
find("#sign-out").addEventListener("click", () => leave());
setTheme(localStorage.getItem(THEME_KEY));
if (hasToken()) enter();
else leave();
