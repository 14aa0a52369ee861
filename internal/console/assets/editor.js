// @ts-check
// The list editor: checks as the user types, and publishes by compare-and-swap.
import { call, parse, Refusal, request } from "./api.js";
import { onSubmit } from "./dialogs.js";
import { withEndingsOf } from "./endings.js";
import { make, messageOf, on, one, say, toast } from "./page.js";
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

function startEditing() {
  const findings = one("#findings", HTMLElement);
  const state = one("#edit-state", HTMLElement);
  const open = one("#open-publish", HTMLButtonElement);
  const overwrite = one("[name=overwrite]", HTMLInputElement);
  const content = () => withEndingsOf(text.value, base.content);

  /** @type {{content: string, base: string} | undefined} the edit whose diff is on show, if it may be published */
  let reviewed;
  let latest = 0;
  let timer = 0;

  async function check() {
    const mine = ++latest;
    const edit = { name: base.name, content: content(), base: base.checksum };
    try {
      const answer = parse(await (await request("review", JSON.stringify(edit))).text());
      if (mine === latest) show(answer, edit.content);
    } catch (error) {
      if (mine !== latest) return;
      findings.replaceChildren(make("p", "notice bad", say("checkFailed", messageOf(error))));
      timer = setTimeout(check, RECHECK_MS);
    }
    if (mine === latest) state.textContent = edit.content === base.content ? say("unchanged") : say("edited");
  }

  /**
   * @param {Document} answer
   * @param {string} checked
   */
  function show(answer, checked) {
    const review = one("#review", HTMLElement, answer);
    const { checksum = "", faults, same } = review.dataset;
    // The list may have this text already, as after a publish whose answer was lost. That is no conflict.
    if (same === "true") base = { name: base.name, content: checked, checksum };
    one("#diff-shown", HTMLElement).replaceChildren(one("#diff", HTMLElement, answer));
    findings.replaceChildren(review);
    painter.marks.clear();
    for (const problem of [...review.querySelectorAll("[data-mark]")].reverse()) {
      painter.marks.set(Number(problem.getAttribute("data-line")), problem.getAttribute("data-mark") === "warning" ? "warning" : "fault");
    }
    painter.paint();

    const conflict = checksum !== base.checksum;
    one("#conflict", HTMLElement).hidden = one("#overwrite", HTMLElement).hidden = !conflict;
    overwrite.required = conflict;
    overwrite.checked = false;
    reviewed = faults === "0" && checked !== base.content ? { content: checked, base: checksum } : undefined;
    open.disabled = !reviewed;
  }

  text.addEventListener("input", () => {
    latest++;
    reviewed = undefined;
    open.disabled = true;
    state.textContent = say("checking");
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE_MS);
  });
  on("click", "[data-line]", (problem) => painter.jumpTo(Math.max(Number(problem.dataset.line), 1)));
  addEventListener("beforeunload", (event) => content() !== base.content && event.preventDefault());

  onSubmit("publish", async () => {
    const edit = reviewed;
    if (!edit) throw new Error(say("notPublished"));
    try {
      const { checksum } = await call("publish", { name: base.name, ...edit });
      base = { name: base.name, content: edit.content, checksum };
    } catch (error) {
      if (error instanceof Refusal && error.code === "conflict") await check();
      throw error;
    }
    reviewed = undefined;
    open.disabled = true;
    for (const notice of document.querySelectorAll("#rejected, #unwritten")) notice.remove();
    toast(say("published"));
    check();
  });
  if (base.checksum) check(); // a list that is yet to be written is not at fault
}
