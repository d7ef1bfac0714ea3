// Asks for the API's token.
import { fill, form, h } from "./dom.js";
import { failure } from "./widgets.js";

/**
 * @param {(token: string) => void} accept
 * @param {string} [complaint] about the last token
 */
export function signInPage(accept, complaint) {
  const input = h("input", {
    type: "password",
    id: "token",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const notice = h("div", { class: "stack" }, complaint && failure(complaint));

  function submit() {
    const token = input.value.trim().replace(/^Bearer\s+/i, "");
    if (/^[!-~]{1,256}$/.test(token)) accept(token);
    else fill(notice, failure("A token is up to 256 ASCII characters without a space."));
  }

  return form(
    submit,
    { class: "card stack sign-in" },
    h("h1", {}, "Sign in"),
    h("input", { hidden: true, autocomplete: "username", value: "outboxd" }), // for password managers
    h("label", { for: "token" }, "API token"),
    input,
    h(
      "p",
      { class: "muted" },
      "It is ",
      h("code", {}, "api.token"),
      " in the relay's config, and is kept only in this tab.",
    ),
    notice,
    h("button", { class: "primary" }, "Sign in"),
  );
}
