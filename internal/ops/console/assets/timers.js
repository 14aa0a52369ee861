// @ts-check
// The dialogs that change one timer, and the one that retries those that failed in a range.
import { call, isConflict, Refusal } from "./api.js";
import { onSubmit, update } from "./dialogs.js";
import { refresh } from "./live.js";
import { instant, instantIn, inUTC, one, say, toast } from "./page.js";

/** @typedef {{retried: number, left: {count: number, capped?: boolean}, to: number}} Retried */

/**
 * Changes the timer that the dialog shows, and no other that has taken its key since.
 * @param {HTMLFormElement} form
 * @param {{action: string, at?: number}} what
 * @returns {Promise<{wait?: object, wasRunning?: boolean}>}
 */
async function change(form, what) {
  const fields = new FormData(form);
  const timer = fields.get("timer");
  if (typeof timer !== "string") throw new Error(say("timerChanged"));
  try {
    return await call("timers/change", { ...JSON.parse(timer), ...what, risk: fields.get("risk") ?? "" });
  } catch (error) {
    if (isConflict(error) || (error instanceof Refusal && error.code === "not_found")) await update(form, { told: true });
    throw error;
  } finally {
    refresh();
  }
}

/** @param {HTMLFormElement} form */
async function fire(form) {
  const { wait } = await change(form, { action: "fire" });
  toast(wait ? say("timerHeld") : say("timerFired"));
}

/** @param {HTMLFormElement} form */
async function cancel(form) {
  const { wasRunning } = await change(form, { action: "cancel" });
  toast(wasRunning ? say("timerCancelledAtWork") : say("timerCancelled"));
}

function startMove() {
  const form = document.querySelector("#move-timer form");
  if (!(form instanceof HTMLFormElement)) return;
  const field = one("[name=at]", HTMLInputElement, form);
  const preview = one("[data-preview]", HTMLElement, form);

  // The field has no offset, and where clocks change, what it reads may not exist or may come twice.
  const show = () => {
    preview.hidden = !field.validity.valid;
    if (preview.hidden) return;
    const at = instantIn(field);
    const when = inUTC() ? instant(at) : say("alsoInUTC", instant(at), new Date(at).toISOString().slice(0, 19).replace("T", " "));
    one("p", HTMLElement, preview).textContent = at > Date.now() ? say("timerWillFire", when) : say("timerWillFireAtOnce", when);
  };
  form.addEventListener("input", show);
  form.addEventListener("reset", () => queueMicrotask(show)); // the field is reset after this event

  onSubmit("move-timer", async () => {
    const at = instantIn(field);
    await change(form, { action: "move", at });
    field.defaultValue = field.value;
    field.dataset.instant = String(at);
    toast(say("timerMoved", instant(at)));
  });
}

function startRetry() {
  const form = document.querySelector("#retry-timers form");
  if (!(form instanceof HTMLFormElement)) return;
  const from = one("[name=from]", HTMLInputElement, form);
  const to = one("[name=to]", HTMLInputElement, form);
  const preview = one("[data-preview]", HTMLElement, form);
  const summary = one("p", HTMLElement, preview);
  const run = one("[value=run]", HTMLButtonElement, form);

  /** What the preview shows. Its range has an end even if the field has none, so a later failure is not retried unseen. */
  let shown = { from: 0, to: 0, seen: 0 };
  let edits = 0;
  const forget = () => {
    edits++;
    preview.hidden = run.disabled = true;
  };
  form.addEventListener("input", forget);
  form.addEventListener("reset", () => {
    forget();
    from.defaultValue = form.dataset.from ?? "";
    to.defaultValue = form.dataset.to ?? "";
  });

  /**
   * @param {object} fields
   * @returns {Promise<Retried>}
   */
  const send = (fields) => call("timers/retry", { taskId: form.dataset.task, service: form.dataset.service, ...fields });
  /** @param {Retried["left"]} left */
  const counted = (left) => left.count.toLocaleString("en") + (left.capped ? "+" : "");

  const showPlan = async () => {
    forget();
    const asked = edits;
    const start = from.value ? instantIn(from) : 0;
    const end = to.value ? instantIn(to) : 0;
    // As in the list, the range takes in the whole of its last second.
    const plan = await send({ from: start, to: end && end % 1000 === 0 ? end + 999 : end, dryRun: true });
    if (asked !== edits) return;
    shown = { from: start, to: plan.to, seen: plan.left.count };
    const range = start ? say("failedBetween", instant(start), instant(plan.to)) : say("failedUntil", instant(plan.to));
    summary.textContent = shown.seen ? say("retryPlan", counted(plan.left), range) : say("retryPlanEmpty", range);
    preview.hidden = false;
    run.disabled = shown.seen === 0;
  };

  onSubmit("retry-timers", async (_, button) => {
    if (button !== "run") {
      await showPlan();
      return "stay";
    }
    const range = { ...shown };
    let total = 0;
    try {
      for (;;) {
        const { retried, left } = await send(range);
        total += retried;
        range.seen = left.count;
        if (left.count === 0 || retried === 0) {
          const done = total.toLocaleString("en");
          toast(left.count ? say("timersRetriedBut", done, counted(left)) : say("timersRetried", done));
          return undefined;
        }
        summary.textContent = say("retryProgress", total.toLocaleString("en"), counted(left));
      }
    } catch (error) {
      if (isConflict(error)) await showPlan();
      throw error;
    } finally {
      refresh();
    }
  });
}

export function startTimers() {
  onSubmit("fire-timer", fire);
  onSubmit("retry-timer", fire);
  onSubmit("cancel-timer", cancel);
  onSubmit("discard-timer", cancel);
  startMove();
  startRetry();
}
