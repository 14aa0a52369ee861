// @ts-check
// Puts the steps that the server has drawn in their places, and lets the arrow keys move among them.
import { arrange, LEAST_SCALE } from "./arrange.js";
import { on, one } from "./page.js";

const flow = one("#flow", HTMLElement);
const viewport = one(".viewport", HTMLElement, flow);
const extent = one(".extent", HTMLElement, flow);
const canvas = one(".canvas", HTMLElement, flow);

const nodes = () => [...canvas.querySelectorAll("li")];
const paths = () => [...canvas.querySelectorAll(".edges > path")];

/** @param {Element} path */
function edgeOf(path) {
  const [from = 0, to = 0] = (path.getAttribute("data-key") ?? "").split(" ").map(Number);
  return { from, to, implied: path.classList.contains("implied") };
}

/** @type {import("./arrange.js").Arrangement} */
let arranged = { width: 0, height: 0, corners: [], paths: [] };
let arrangedFor = "";
let fitted = false;

/** A refresh seldom changes more than colours, and then nothing moves. */
function draw() {
  const { paddingLeft, paddingTop, maxHeight } = getComputedStyle(viewport);
  const room = { width: flow.clientWidth - 2 * parseFloat(paddingLeft) - 2, height: parseFloat(maxHeight) - 2 * parseFloat(paddingTop) };
  const sizes = nodes().map((node) => ({ width: node.offsetWidth, height: node.offsetHeight }));
  const edges = paths().map(edgeOf);
  const shape = JSON.stringify([sizes, edges, Math.round(room.width / 100)]);
  const changed = shape !== arrangedFor;
  if (changed && sizes.length) [arranged, arrangedFor] = [arrange(sizes, edges, room.width), shape];

  nodes().forEach((node, index) => Object.assign(node.style, { left: `${arranged.corners[index]?.x}px`, top: `${arranged.corners[index]?.y}px` }));
  paths().forEach((path, index) => path.setAttribute("d", arranged.paths[index] ?? ""));
  const toFitWidth = Math.min(1, room.width / arranged.width);
  const toFit = Math.min(toFitWidth, room.height / arranged.height);
  const usual = toFitWidth >= LEAST_SCALE ? toFitWidth : 1;
  const scale = fitted ? toFit : usual;
  Object.assign(canvas.style, { width: `${arranged.width}px`, height: `${arranged.height}px`, scale: String(scale) });
  Object.assign(extent.style, { width: `${Math.floor(arranged.width * scale)}px`, height: `${Math.floor(arranged.height * scale)}px` });
  // A tall and narrow graph leaves room for the timeline beside it.
  const beside = arranged.height > room.height && room.width - arranged.width > 620;
  flow.dataset.view = [toFit < usual && (fitted ? "fitted" : "part"), beside && "beside"].filter(Boolean).join(" ");
  flow.style.setProperty("--graph", `${arranged.width}px`);
  if (changed) centre();
}

/** Scrolls to the step that the user has most likely come for. */
function centre() {
  const node = [":focus-within", ".cause", ".is-running", "[aria-current]"].map((selector) => canvas.querySelector(`li${selector}`)).find(Boolean);
  if (!node) return;
  const [box, frame] = [node.getBoundingClientRect(), viewport.getBoundingClientRect()];
  viewport.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y + box.height / 2 - frame.y - frame.height / 2);
}

/**
 * Brings out the edges of one step, which in a mesh could not be followed otherwise.
 * @param {EventTarget | null} target
 */
function point(target) {
  const index = nodes().findIndex((node) => target instanceof Node && node.contains(target));
  for (const path of paths()) {
    const { from, to } = edgeOf(path);
    path.toggleAttribute("data-pointed", from === index || to === index);
  }
}

/**
 * Returns the nearest step in a direction, and prefers one that is straight ahead.
 * @param {HTMLElement} from
 * @param {number} dx
 * @param {number} dy
 */
function neighbour(from, dx, dy) {
  const distances = nodes().map((node) => {
    const x = node.offsetLeft - from.offsetLeft;
    const y = node.offsetTop + node.offsetHeight / 2 - from.offsetTop - from.offsetHeight / 2;
    const ahead = x * dx + y * dy;
    return ahead > 20 ? ahead + 3 * Math.abs(x * dy + y * dx) : Infinity;
  });
  const least = Math.min(...distances);
  return least < Infinity ? nodes()[distances.indexOf(least)] : undefined;
}

on("keydown", ".node", (node, event) => {
  const [dx = 0, dy = 0] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
  if ((!dx && !dy) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const next = neighbour(node, dx, dy);
  next?.querySelector("a")?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest", inline: "nearest" });
});
on("click", "#fit", () => {
  fitted = !fitted;
  draw();
  centre();
});
// A menu in which the user has chosen no longer follows the page, until it is reset.
on("click", "#recent a", () => one("#recent", HTMLFormElement).reset());
viewport.addEventListener("pointerover", ({ target }) => point(target));
viewport.addEventListener("pointerleave", () => point(document.activeElement));
viewport.addEventListener("focusin", ({ target }) => point(target));
viewport.addEventListener("focusout", () => point(null));
document.addEventListener("refreshed", draw);
addEventListener("resize", draw);
draw();
