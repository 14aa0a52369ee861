// @ts-check
// What every dialog does: open, catch up with the server, send, and show an error without losing what was typed.
import { parse, request } from "./api.js";
import { messageOf, on, one, say } from "./page.js";

/** How long a press goes without an answer before the dialog says so, and takes another. */
const SLOW_MS = 5000;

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
    const { about, ...subject } = button.dataset;
    delete subject.open;
    Object.assign(form.dataset, subject);
    if (about) one("[data-about-text]", HTMLElement, form).textContent = about;
    if (form.dataset.page) one("[data-state]", HTMLElement, form).replaceChildren(); // it was about something else
    form.reset();
    if (!form.dataset.key) renewKey(form); // one that has had no success may name a run whose answer was lost
    one("[data-error]", HTMLElement, form).hidden = true;
    dialog.showModal();
    update(form);
  });
  on("click", "[data-close]", (button) => button.closest("dialog")?.close());

  // The dialog opens under the pointer, where the second half of a double click could confirm it unread.
  on("click", "dialog button", (_, event) => event.detail > 1 && event.preventDefault());
}

/**
 * Brings a dialog's params and its part [data-state] up to date, since the page's refresh leaves dialogs alone. It
 * returns whether it could. If not, the server refuses an action on what is out of date. A form with data-page takes
 * them from that page's dialog.
 * @param {HTMLFormElement} form
 * @param {{told?: boolean}} [options] told says that the user is being told of the change. Until then, params that they
 *   have edited remain based on the old ones.
 */
export async function update(form, { told = false } = {}) {
  const field = form.querySelector("textarea[name=params]");
  const state = form.querySelector("[data-state]");
  if (!field && !state) return true;
  const source = form.dataset.page;
  const page = await request(source ?? location.href).then((response) => response.text()).then(parse, () => undefined);
  const fresh = page?.getElementById(form.closest("dialog")?.id ?? "");
  if (!fresh || source !== form.dataset.page) return false;

  if (field instanceof HTMLTextAreaElement) {
    const params = one("[name=params]", HTMLTextAreaElement, fresh).defaultValue;
    const edited = field.value !== field.defaultValue;
    if (params !== field.defaultValue && (told || !edited)) {
      field.defaultValue = params;
      if (!edited) field.value = params;
    }
  }
  const freshState = fresh.querySelector("[data-state]");
  if (state && freshState && !state.isEqualNode(freshState)) state.replaceChildren(...freshState.childNodes);
  return true;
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
  /** @param {string} text */
  const tell = (text) => {
    failure.textContent = text;
    failure.hidden = false;
  };
  // Of presses that overlap, any may succeed, and only the last may fail.
  let presses = 0;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    const mine = ++presses;
    form.ariaBusy = "true";
    failure.hidden = true;
    const slow = setTimeout(() => {
      if (mine !== presses) return;
      form.ariaBusy = "false";
      tell(say("slow"));
    }, SLOW_MS);
    try {
      if ((await action(form, event.submitter?.getAttribute("value") ?? "")) !== "stay") {
        presses++;
        delete form.dataset.key;
        dialog.close();
      }
      failure.hidden = true;
      form.ariaBusy = "false";
    } catch (error) {
      if (mine !== presses) return;
      tell(messageOf(error));
      form.ariaBusy = "false";
      if (!dialog.open) dialog.showModal();
    } finally {
      clearTimeout(slow);
    }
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
