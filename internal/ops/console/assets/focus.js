// @ts-check
// Keeps the keyboard's place while part of the page is redrawn.

const NAMING = ["id", "href", "name", "data-open"];

/**
 * Says what a control is to its user, whichever node shows it.
 * @param {Element} control
 */
function identityOf(control) {
  const place = control.parentElement?.closest("[data-key], [id]");
  const names = NAMING.map((name) => control.getAttribute(name));
  return JSON.stringify([control.tagName, ...names, place?.id, place?.getAttribute("data-key")]);
}

/**
 * Calls change, and leaves the focus on the same control. If that has gone, the focus goes to what held it, from where
 * Tab goes on. It is never handed to another control, which a key that is already on its way would press.
 * @param {HTMLElement} root
 * @param {() => void} change
 */
export function keepingFocus(root, change) {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement) || !root.contains(focused)) return change();
  const identity = identityOf(focused);
  const holders = [];
  for (let holder = focused.parentElement; holder && root.contains(holder); holder = holder.parentElement) holders.push(holder);
  change();

  if (focused === document.activeElement && identityOf(focused) === identity) return;
  const same = [...root.querySelectorAll(focused.tagName)].find((other) => identityOf(other) === identity);
  // A link such as "Older" leads somewhere else after each refresh.
  const heir = same ?? (focused.isConnected ? focused : holders.find((holder) => holder.isConnected));
  if (!(heir instanceof HTMLElement)) return;
  if (heir.tabIndex < 0) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}
