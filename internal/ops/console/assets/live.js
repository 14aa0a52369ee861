// @ts-check
// Asks for the page again while it is visible, and says so when it cannot.
import { parse, request } from "./api.js";
import { keepingFocus } from "./focus.js";
import { followLogs, morph } from "./morph.js";
import { instant, messageOf, one, say } from "./page.js";

const live = one("#live", HTMLElement);
const stale = one("#stale", HTMLElement);
let timer = 0;
let latest = 0;
let updatedAt = Date.now();

export function startLive() {
  followLogs(live);
  document.addEventListener("visibilitychange", () => live.dataset.refresh && tick());
  schedule();
}

function schedule() {
  clearTimeout(timer);
  if (live.dataset.refresh) timer = setTimeout(tick, Number(live.dataset.refresh));
}

function tick() {
  if (!document.hidden) refresh({ politely: true });
}

function selecting() {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(live, true);
}

/** @param {"live" | "held" | "stale"} state */
function show(state) {
  const pulse = document.getElementById("pulse");
  if (!pulse) return;
  pulse.dataset.state = state;
  one("span", HTMLElement, pulse).textContent = say(state);
}

/**
 * Brings the page up to date with its address. Of calls that overlap, the last one counts.
 * @param {{politely?: boolean}} [options] politely leaves the page alone while the user has text selected
 */
export async function refresh({ politely = false } = {}) {
  const mine = ++latest;
  clearTimeout(timer);
  try {
    const fresh = parse(await (await request(location.href)).text());
    if (mine !== latest) return;
    stale.hidden = true;
    if (politely && selecting()) {
      show("held");
    } else {
      keepingFocus(live, () => morph(live, one("#live", HTMLElement, fresh)));
      document.dispatchEvent(new Event("refreshed"));
      updatedAt = Date.now();
      show("live");
    }
  } catch (error) {
    if (mine !== latest) return;
    const text = say("staleSince", instant(updatedAt), messageOf(error));
    if (stale.textContent !== text) stale.textContent = text; // or a screen reader would say it each time
    stale.hidden = false;
    show("stale");
  }
  schedule();
}
