// @ts-check
// The actions that are one call to the API. Each sends what its dialog has shown, and says what came of it.
import { call, isConflict } from "./api.js";
import { onSubmit, paramsOf, renewKey, update } from "./dialogs.js";
import { refresh } from "./live.js";
import { one, say, toast } from "./page.js";

/** @param {{batchId: string, repeated?: boolean}} run repeated says that an earlier press had made it */
export function showRun({ batchId, repeated }) {
  location.assign(`run?id=${encodeURIComponent(batchId)}${repeated ? "&repeated=yes" : ""}`);
}

/** @param {string} text */
function done(text) {
  toast(text);
  refresh();
  setTimeout(refresh, 1000); // a list takes a moment to come back from Nacos
}

/** @param {HTMLFormElement} form */
async function trigger(form) {
  const field = one("[name=params]", HTMLTextAreaElement, form);
  const seen = field.defaultValue;
  try {
    const { task = "", key } = form.dataset;
    const only = new FormData(form).has("only");
    const run = await call("trigger", { taskId: task, key, only }, { params: paramsOf(form), seen });
    if (run.follows?.length && !run.repeated) location.assign(`workflow?${new URLSearchParams({ task, run: run.batchId })}`);
    else showRun(run);
  } catch (error) {
    // With the task's params unchanged, the conflict is a run that this key has made with others. The user is told of
    // that run now, so the next press is for a new one.
    if (isConflict(error) && (await update(form, { told: true })) && field.defaultValue === seen) renewKey(form);
    throw error;
  }
}

/** @param {HTMLFormElement} form */
async function retry(form) {
  try {
    const run = await call("retry", { batchId: form.dataset.run, seen: new FormData(form).get("seen") ?? "" });
    if (form.dataset.page) done(run.repeated ? say("retriedBefore") : say("retried")); // a graph shows what comes of it
    else showRun(run);
  } catch (error) {
    if (isConflict(error)) await update(form, { told: true });
    throw error;
  }
}

/** @param {HTMLFormElement} form */
async function stop(form) {
  const { task, from, seen, workflow } = form.dataset;
  let cancelled = 0;
  for (let to = Number(form.dataset.to); to; ) {
    /** @type {{runs: {already?: boolean}[], next?: number}} */
    const { runs, next } = await call("stop", { taskId: task, from: Number(from), to, seen: Number(seen), workflow: workflow === "true" });
    cancelled += runs.filter((run) => !run.already).length;
    to = next ?? 0;
  }
  done(cancelled ? say("stopped", cancelled) : say("stoppedNothing"));
}

export function startActions() {
  onSubmit("trigger", trigger);
  onSubmit("retry", retry);
  onSubmit("stop", stop);
  onSubmit("cancel", async (form) => {
    const { outcome, already } = await call("cancel", { batchId: form.dataset.run });
    if (already) done(say(`ended.${outcome}`));
    else done(outcome === "failed" ? say("cancelledAndFailed") : say("cancelled"));
  });
  onSubmit("pause", async (form) => {
    await call("pause", { taskId: form.dataset.task });
    done(say("paused"));
  });
  onSubmit("resume", async (form) => {
    await call("resume", { taskId: form.dataset.task });
    done(say("resumed"));
  });
}
