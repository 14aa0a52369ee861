// @ts-check
// What every dialog does: open, close, send once at a time, and show an error without losing what was typed.
import { messageOf, on, one, say } from "./page.js";

/**
 * Gives a form the key that names its runs. Sending it again, by a double click or after a lost answer, makes no more.
 * crypto.randomUUID would do, but pages on plain HTTP do not have it.
 * @param {HTMLFormElement} form
 */
export function renewKey(form) {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  form.dataset.key = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function startDialogs() {
  on("click", "[data-open]", (button) => {
    const dialog = one(`#${button.dataset.open}`, HTMLDialogElement);
    if (dialog.open) return;
    const form = one("form", HTMLFormElement, dialog);
    form.reset();
    if (!form.dataset.key) renewKey(form); // one that has had no success may name a run whose answer was lost
    one("[data-error]", HTMLElement, form).hidden = true;
    dialog.showModal();
  });
  on("click", "[data-close]", (button) => button.closest("dialog")?.close());

  // The dialog opens under the pointer, where the second half of a double click could confirm it unread.
  on("click", "dialog button", (_, event) => event.detail > 1 && event.preventDefault());
}

/**
 * Has action answer a dialog's form, if the page has that dialog. The dialog closes unless action returns "stay".
 * @param {string} id
 * @param {(form: HTMLFormElement, button: string) => Promise<"stay" | void>} action
 */
export function onSubmit(id, action) {
  const dialog = document.getElementById(id);
  if (!(dialog instanceof HTMLDialogElement)) return;
  const form = one("form", HTMLFormElement, dialog);
  const failure = one("[data-error]", HTMLElement, form);
  form.addEventListener("input", () => (failure.hidden = true));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    failure.hidden = true;
    try {
      if ((await action(form, event.submitter?.getAttribute("value") ?? "")) !== "stay") {
        delete form.dataset.key;
        dialog.close();
      }
    } catch (error) {
      failure.textContent = messageOf(error);
      failure.hidden = false;
      if (!dialog.open) dialog.showModal();
    }
    form.ariaBusy = "false";
  });
}

/**
 * Returns the params that the user has typed, or nothing if they are still the task's.
 * @param {HTMLFormElement} form
 */
export function paramsOf(form) {
  const field = one("[name=params]", HTMLTextAreaElement, form);
  if (field.value === field.defaultValue) return undefined;
  try {
    JSON.parse(field.value);
  } catch (error) {
    throw new Error(say("badParams", messageOf(error)), { cause: error });
  }
  return field.value;
}
