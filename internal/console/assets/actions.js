// @ts-check
// The actions that are one call to the API.
import { call } from "./api.js";
import { onSubmit, paramsOf } from "./dialogs.js";
import { refresh } from "./live.js";
import { say, toast } from "./page.js";

/** @param {string} batchId */
export function showRun(batchId) {
  location.assign(`run?id=${encodeURIComponent(batchId)}`);
}

/** @param {string} text */
function done(text) {
  toast(text);
  refresh();
  setTimeout(refresh, 1000); // a list takes a moment to come back from Nacos
}

export function startActions() {
  onSubmit("trigger", async (form) => {
    showRun((await call("trigger", { taskId: form.dataset.task, key: form.dataset.key }, paramsOf(form))).batchId);
  });
  onSubmit("retry", async (form) => {
    showRun((await call("retry", { batchId: form.dataset.run })).batchId);
  });
  onSubmit("cancel", async (form) => {
    const { outcome } = await call("cancel", { batchId: form.dataset.run });
    done(outcome === "cancelled" ? say("cancelled") : say("tooLate"));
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
