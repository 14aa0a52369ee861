// @ts-check
// Brings part of the page up to date by changing as little as it can, so that focus and scroll stay where they are.

/** Attributes that the user or a script has set, and the server knows nothing of. */
const KEPT = ["open", "data-pointed", "data-view", "style", "d"];

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * Makes old like fresh, whose nodes it may take.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // Any change to a field would disturb whoever is typing or choosing in it.
  if (old === document.activeElement && old.matches("input, select, textarea")) return;

  const follows = old.hasAttribute("data-follow") && old.scrollHeight - old.scrollTop - old.clientHeight < 30;
  for (const name of old.getAttributeNames()) {
    const holdsFocus = name === "tabindex" && old === document.activeElement;
    if (!fresh.hasAttribute(name) && !KEPT.includes(name) && !holdsFocus) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  if (follows) old.scrollTop = old.scrollHeight;
}

/**
 * Pairs children by tag, ID and data-key, in order.
 * @param {Element} old
 * @param {Element} fresh
 */
function morphChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of old.childNodes) {
    const alike = spare.get(keyOf(child)) ?? [];
    alike.push(child);
    spare.set(keyOf(child), alike);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, match: spare.get(keyOf(child))?.shift() }));
  for (const gone of [...spare.values()].flat()) gone.remove();

  let next = old.firstChild;
  for (const { child, match } of pairs) {
    // An element that is moved loses its focus and scroll, so the text before it gives way, and to the focus all does.
    while (match instanceof Element && next && next !== match && (!(next instanceof Element) || match.contains(document.activeElement))) {
      const before = next;
      next = next.nextSibling;
      before.remove();
    }
    if (match && match === next) next = match.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child);
    else if (child instanceof Element) followLogs(child);
  }
}

/**
 * Scrolls the live logs in an element to their end.
 * @param {Element} root
 */
export function followLogs(root) {
  for (const log of [root, ...root.querySelectorAll("[data-follow]")]) {
    if (log.hasAttribute("data-follow")) log.scrollTop = log.scrollHeight;
  }
}
