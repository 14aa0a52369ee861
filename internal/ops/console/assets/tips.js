// @ts-check
// Shows an element's data-tip under the pointer, and a chart's by the arrow keys. A tab in a line starts its value.
import { make, on, one } from "./page.js";

const tip = one("#tip", HTMLElement);
const MARGIN = 8;

/** @type {Element | null} */
let pointed = null;

/** @param {Element | null} element */
function point(element) {
  pointed?.removeAttribute("data-pointed");
  pointed = element;
  tip.hidden = !element;
  if (!element) return;
  element.setAttribute("data-pointed", "");
  const lines = (element.getAttribute("data-tip") ?? "").split("\n").map((line) => line.split("\t"));
  tip.replaceChildren(...lines.map(([label = "", value = ""]) => make("p", "", label, value && make("b", "", value))));

  const box = element.getBoundingClientRect();
  const centred = box.left + (box.width - tip.offsetWidth) / 2;
  const above = box.top - tip.offsetHeight - MARGIN;
  tip.style.left = `${Math.max(MARGIN, Math.min(centred, document.documentElement.clientWidth - tip.offsetWidth - MARGIN))}px`;
  tip.style.top = `${above > MARGIN ? above : box.bottom + MARGIN}px`;
}

export function startTips() {
  document.addEventListener("pointerover", ({ target }) => point(target instanceof Element ? target.closest("[data-tip]") : null));
  document.addEventListener("scroll", () => point(pointed?.isConnected ? pointed : null), { passive: true });
  on("focusout", ".plot", () => point(null));
  on("keydown", ".plot", (plot, event) => {
    if (event.key === "Escape") point(null);
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const slots = [...plot.querySelectorAll("[data-tip]")];
    const at = slots.findIndex((slot) => slot === pointed);
    point(slots.at(at < 0 ? -1 : (at + step) % slots.length) ?? null);
  });
}
