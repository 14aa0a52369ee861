// @ts-check
// The dialog that runs past instants. Nothing runs until the user has seen a dry run of the same request.
import { showRun } from "./actions.js";
import { call } from "./api.js";
import { onSubmit, paramsOf } from "./dialogs.js";
import { refresh } from "./live.js";
import { fieldValue, instant, inUTC, make, one, say, toast } from "./page.js";

/** @typedef {{instants: {triggerTime: number, batchId: string, passedOver?: string}[] | null, next?: number}} Backfilled */

/**
 * @param {HTMLInputElement} input
 */
function instantIn(input) {
  const parse = (/** @type {string} */ value) => Date.parse(inUTC() ? `${value}Z` : value);
  // When clocks go back, two instants read the same. A field that the user has left alone keeps the one it was given.
  const given = Number(input.dataset.instant);
  return parse(input.value) === parse(fieldValue(given)) ? given : parse(input.value);
}

export function startBackfill() {
  const form = document.querySelector("#backfill form");
  if (!(form instanceof HTMLFormElement)) return;
  const from = one("[name=from]", HTMLInputElement, form);
  const to = one("[name=to]", HTMLInputElement, form);
  const force = one("[name=force]", HTMLInputElement, form);
  const preview = one("[data-preview]", HTMLElement, form);
  const run = one("[value=run]", HTMLButtonElement, form);

  let edits = 0;
  const forget = () => {
    edits++;
    preview.hidden = run.disabled = true;
  };
  form.addEventListener("input", forget);
  form.addEventListener("reset", forget);

  /**
   * @param {boolean} dryRun
   * @returns {Promise<Backfilled>}
   */
  const send = (dryRun) => {
    const range = { from: instantIn(from), to: instantIn(to) };
    return call("backfill", { taskId: form.dataset.task, key: form.dataset.key, ...range, force: force.checked, dryRun }, paramsOf(form));
  };

  const showPlan = async () => {
    const asked = edits;
    const plan = await send(true);
    if (asked !== edits) return;
    const instants = plan.instants ?? [];
    const count = instants.filter((each) => !each.passedOver).length;
    const summary = instants.length ? say("plan", count, instants.length - count) : say("planEmpty");
    one("p", HTMLElement, preview).textContent = plan.next ? `${summary} ${say("planMore", instants.length)}` : summary;
    one("ol", HTMLElement, preview).replaceChildren(
      ...instants.map(({ triggerTime, passedOver }) =>
        make("li", passedOver ? "muted" : "", instant(triggerTime), make("span", "", passedOver ? say(`passedOver.${passedOver}`) : say("willRun"))),
      ),
    );
    preview.hidden = false;
    run.disabled = count === 0 && !plan.next;
  };

  onSubmit("backfill", async (_, button) => {
    if (button !== "run") {
      await showPlan();
      return "stay";
    }
    const { instants, next } = await send(false);
    const requested = (instants ?? []).filter((each) => !each.passedOver);
    if (!next && requested.length === 1 && requested[0]) return showRun(requested[0].batchId);
    toast(say("requested", requested.length));
    refresh();
    if (!next) return undefined;
    from.dataset.instant = String(next);
    from.value = fieldValue(next);
    forget();
    await showPlan();
    return "stay";
  });
}
