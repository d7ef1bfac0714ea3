// Asks before anything is changed.
import { button, fill, form, h } from "./dom.js";
import { actions, failure, loading, toast } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Question
 * @property {Child[]} body
 * @property {string} [verb] the button that goes ahead; there is none if nothing is to be done
 * @property {boolean} [dangerous]
 * @property {(signal: AbortSignal) => Promise<string>} act returns what to tell the user
 */

/**
 * Resolves when the dialog has closed, with whether anything may have changed. Closing it aborts what is under way.
 * @param {string} title
 * @param {(signal: AbortSignal) => Question | Promise<Question>} prepare
 * @returns {Promise<boolean>}
 */
export function confirm(title, prepare) {
  const closing = new AbortController();
  const content = h("div", { class: "stack" }, loading());
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" });
  const cancel = button("Go back", () => dialog.close(), { autofocus: true });
  const buttons = actions(cancel);
  /** @type {Question | undefined} */
  let question;
  /** @type {"asking" | "working" | "ended"} */
  let stage = "asking";

  async function goAhead() {
    if (question?.verb === undefined || stage !== "asking") return;
    stage = "working";
    fill(buttons, cancel);
    cancel.textContent = "Stop";
    cancel.focus();
    fill(content, h("p", { class: "loading", role: "status" }, "Working. Closing this page stops it."));
    try {
      toast(await question.act(closing.signal));
      dialog.close();
    } catch (error) {
      fill(content, failure(error));
      cancel.textContent = "Close";
    }
    stage = "ended";
  }

  async function ask() {
    question = await prepare(closing.signal);
    fill(content, ...question.body);
    if (question.verb !== undefined)
      buttons.append(h("button", { class: question.dangerous ? "danger" : "primary" }, question.verb));
  }

  dialog.append(form(goAhead, { class: "stack" }, h("h2", { id: "dialog-title" }, title), content, buttons));
  document.body.append(dialog);
  dialog.showModal();
  ask().catch((error) => fill(content, failure(error)));
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      if (stage === "working") toast("Stopped. What was done by then stays done.");
      closing.abort();
      dialog.remove();
      resolve(stage !== "asking");
    });
  });
}
