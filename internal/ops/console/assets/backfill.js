// @ts-check
// The dialog that runs past instants. It runs what the user has seen in a dry run, and nothing else.
import { showRun } from "./actions.js";
import { call, isConflict } from "./api.js";
import { onSubmit, paramsOf } from "./dialogs.js";
import { refresh } from "./live.js";
import { fieldValue, instant, instantIn, make, one, say, toast } from "./page.js";

/** @typedef {{instants: {taskId?: string, triggerTime: number, batchId: string, passedOver?: string}[] | null, next?: number}} Backfilled */

export function startBackfill() {
  const form = document.querySelector("#backfill form");
  if (!(form instanceof HTMLFormElement)) return;
  const from = one("[name=from]", HTMLInputElement, form);
  const to = one("[name=to]", HTMLInputElement, form);
  const force = one("[name=force]", HTMLInputElement, form);
  const workflow = one("[name=workflow]", HTMLInputElement, form);
  const preview = one("[data-preview]", HTMLElement, form);
  const run = one("[value=run]", HTMLButtonElement, form);

  /** @type {{runs: string[], next?: number}} what the preview shows */
  let shown = { runs: [] };
  let edits = 0;
  const forget = () => {
    edits++;
    preview.hidden = run.disabled = true;
  };
  form.addEventListener("input", forget);
  form.addEventListener("reset", forget);

  /**
   * @param {{dryRun: true} | {seen: string[]}} step
   * @returns {Promise<Backfilled>}
   */
  const send = (step) => {
    const { task, key, like } = form.dataset;
    const range = { from: instantIn(from), to: instantIn(to), force: force.checked, workflow: workflow.checked };
    return call("backfill", { taskId: task, key, like, ...range, ...step }, { params: workflow.checked ? undefined : paramsOf(form) });
  };

  // A forced run is named by the form's key. Once the user has seen that a press with a lost answer has made such runs,
  // the dialog is for a new request when it is next opened.
  let spent = false;
  form.closest("dialog")?.addEventListener("close", () => {
    if (spent) delete form.dataset.key;
    spent = false;
  });

  const showPlan = async () => {
    forget();
    const asked = edits;
    const plan = await send({ dryRun: true });
    if (asked !== edits) return;
    const instants = plan.instants ?? [];
    shown = { runs: instants.filter((each) => !each.passedOver).map((each) => each.batchId), next: plan.next };
    spent ||= instants.some((each) => each.passedOver === "requested");
    const count = shown.runs.length;
    const summary = instants.length ? say("plan", count, instants.length - count) : say("planEmpty");
    one("p", HTMLElement, preview).textContent = plan.next ? `${summary} ${say("planMore", instants.length)}` : summary;
    one("ol", HTMLElement, preview).replaceChildren(
      ...instants.map(({ taskId, triggerTime, passedOver }) => {
        const fate = make("span", "", passedOver ? say(`passedOver.${passedOver}`) : say("willRun"));
        return make("li", passedOver ? "muted" : "", instant(triggerTime), taskId ? make("span", "mono", taskId) : "", fate);
      }),
    );
    preview.hidden = false;
    run.disabled = count === 0 && !plan.next;
  };

  onSubmit("backfill", async (_, button) => {
    if (button !== "run") {
      await showPlan();
      return "stay";
    }
    const { runs, next } = shown;
    const answer = await send({ seen: runs }).catch(async (error) => {
      if (isConflict(error)) await showPlan();
      throw error;
    });
    const instants = answer.instants ?? [];
    const repeated = instants.filter((each) => each.passedOver).length;
    if (!next && !workflow.checked && instants.length === 1 && instants[0]) return showRun({ batchId: instants[0].batchId, repeated: repeated > 0 });
    toast(repeated ? say("requestedBefore", instants.length - repeated, repeated) : say("requested", instants.length));
    refresh();
    if (!next) return undefined;
    from.dataset.instant = String(next);
    from.value = fieldValue(next);
    await showPlan();
    return "stay";
  });
}
