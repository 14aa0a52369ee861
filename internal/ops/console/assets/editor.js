// @ts-check
// The list editor: checks as the user types, takes in what others publish meanwhile, and publishes by compare-and-swap.
import { call, isConflict, parse, Refusal, request } from "./api.js";
import { onSubmit } from "./dialogs.js";
import { withEndingsOf } from "./endings.js";
import { keepingFocus } from "./focus.js";
import { make, messageOf, on, one, onTyped, say, toast } from "./page.js";
import { Painter } from "./painter.js";

const TYPING_PAUSE_MS = 350;
const RECHECK_MS = 5000;

/** @type {{name: string, content: string, checksum: string}} the version on which the user's edit is based */
let base = JSON.parse(one("#editor", HTMLElement).dataset.list ?? "");
const text = one("#text", HTMLTextAreaElement);
text.value = base.content;
text.setSelectionRange(0, 0);
const painter = new Painter(text, one("#painted", HTMLElement));

const wanted = new URLSearchParams(location.search).get("task");
const entry = painter.lines.findIndex((line) => /\btaskId["']?:\s*["']?([^\s"',}]+)/.exec(line)?.[1] === wanted);
if (entry >= 0) painter.jumpTo(entry + 1);
if (!text.readOnly) startEditing();

/** @param {object} edit */
async function review(edit) {
  return parse(await (await request("review", JSON.stringify(edit))).text());
}

/**
 * A list that is too large to send twice is not merged.
 * @param {unknown} error
 */
function unlessTooLarge(error) {
  if (error instanceof Refusal && error.code === "too_large") return undefined;
  throw error;
}

/**
 * Returns the checksum that goes with the edit's text. After a merge that is still the old one, so that the next check
 * fetches the rest.
 * @param {{content: string, base: string}} edit
 * @returns {Promise<string>}
 */
async function publish(edit) {
  try {
    return (await call("publish", { name: base.name, ...edit })).checksum;
  } catch (error) {
    if (!isConflict(error) || edit.base !== base.checksum) throw error;
    if (!(await call("publish", { name: base.name, ...edit, original: base.content }).catch(unlessTooLarge))) throw error;
    return edit.base;
  }
}

function startEditing() {
  const findings = one("#findings", HTMLElement);
  const state = one("#edit-state", HTMLElement);
  const open = one("#open-publish", HTMLButtonElement);
  const overwrite = one("[name=overwrite]", HTMLInputElement);
  const content = () => withEndingsOf(text.value, base.content);

  /** @type {{content: string, base: string} | undefined} the edit whose diff is on show, if it may be published */
  let reviewed;
  /** @type {Set<string>} the entries in which the user's text replaces somebody else's change */
  const conflicts = new Set();
  let latest = 0;
  let timer = 0;

  async function check() {
    const mine = ++latest;
    const edit = { name: base.name, content: content(), base: base.checksum };
    try {
      let answer = await review(edit);
      // The original doubles the request, so it is sent only once somebody else has changed the list.
      if (one("#review", HTMLElement, answer).dataset.checksum !== base.checksum) {
        answer = (await review({ ...edit, original: base.content }).catch(unlessTooLarge)) ?? answer;
      }
      if (mine === latest) show(answer, adopt(answer) ?? edit.content);
    } catch (error) {
      if (mine !== latest) return;
      findings.replaceChildren(make("p", "notice bad", say("checkFailed", messageOf(error))));
      timer = setTimeout(check, RECHECK_MS);
    }
    if (mine === latest) state.textContent = content() === base.content ? say("unchanged") : say("edited");
  }

  /**
   * Moves the user's edit onto the present version, if the review has merged the two, and returns its new text.
   * @param {Document} answer
   */
  function adopt(answer) {
    const { checksum = "", merge } = one("#review", HTMLElement, answer).dataset;
    if (!merge) return undefined;
    /** @type {{present: string, merged: string, conflicts: string[] | null}} */
    const outcome = JSON.parse(merge);
    base = { name: base.name, content: outcome.present, checksum };
    painter.replace(outcome.merged);
    for (const name of outcome.conflicts ?? []) conflicts.add(name);
    one("#merged", HTMLElement).hidden = false;
    return outcome.merged;
  }

  /**
   * @param {Document} answer
   * @param {string} checked
   */
  function show(answer, checked) {
    const found = one("#review", HTMLElement, answer);
    const { checksum = "", faults, same } = found.dataset;
    delete found.dataset.merge;
    // The list may have this text already, as after a publish whose answer was lost. That is no conflict.
    if (same === "true") {
      base = { name: base.name, content: checked, checksum };
      conflicts.clear();
    }
    one("#diff-shown", HTMLElement).replaceChildren(...answer.querySelectorAll("#diff, #doubts"));
    keepingFocus(findings, () => findings.replaceChildren(found));
    painter.marks.clear();
    for (const problem of [...found.querySelectorAll("[data-mark]")].reverse()) {
      painter.marks.set(Number(problem.getAttribute("data-line")), problem.getAttribute("data-mark") === "warning" ? "warning" : "fault");
    }
    painter.paint();

    const conflict = checksum !== base.checksum || conflicts.size > 0;
    for (const names of document.querySelectorAll("[data-conflicts]")) {
      names.textContent = conflicts.size > 0 ? say("bothChanged", [...conflicts].join(", ")) : "";
    }
    if (conflict) one("#merged", HTMLElement).hidden = true;
    one("#conflict", HTMLElement).hidden = one("#overwrite", HTMLElement).hidden = !conflict;
    overwrite.required = conflict;
    overwrite.checked = false;
    reviewed = faults === "0" && checked !== base.content ? { content: checked, base: checksum } : undefined;
    open.disabled = !reviewed;
  }

  function forget() {
    latest++;
    reviewed = undefined;
    open.disabled = true;
    state.textContent = say("checking");
    clearTimeout(timer);
  }
  onTyped("#text", () => {
    forget();
    timer = setTimeout(check, TYPING_PAUSE_MS);
  }, forget);
  on("click", "[data-line]", (problem) => painter.jumpTo(Math.max(Number(problem.dataset.line), 1)));
  addEventListener("beforeunload", (event) => content() !== base.content && event.preventDefault());

  onSubmit("publish", async () => {
    const edit = reviewed;
    if (!edit) throw new Error(say("notPublished"));
    try {
      base = { name: base.name, content: edit.content, checksum: await publish(edit) };
    } catch (error) {
      if (isConflict(error)) await check();
      throw error;
    }
    reviewed = undefined;
    conflicts.clear();
    one("#publish", HTMLDialogElement).close();
    text.focus(); // the button that has it is about to be disabled
    open.disabled = one("#merged", HTMLElement).hidden = true;
    for (const notice of document.querySelectorAll("#rejected, #unwritten")) notice.remove();
    toast(say("published"));
    check();
  });
  if (base.checksum) check(); // a list that is yet to be written is not at fault
}
