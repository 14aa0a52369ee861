// @ts-check
// Finding things on the page, and saying things in its language.

/** @type {Record<string, string>} */
const words = JSON.parse(document.body.dataset.words ?? "{}");

/**
 * Returns an entry of the catalogue, named without its "script.".
 * @param {string} key
 * @param {...unknown} args
 */
export function say(key, ...args) {
  return (words[key] ?? key).replace(/\{(\d)\}/g, (_, index) => String(args[index]));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Returns an element that the templates promise.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [root]
 */
export function one(selector, type, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * Listens for events within whatever matches a selector, now or after a refresh.
 * @template {keyof DocumentEventMap} K
 * @param {K} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[K]) => void} listener
 */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) listener(element, event);
  });
}

/**
 * Calls typed after each change of a field within a selector. While an input method is composing, what the field shows is
 * not yet its user's text, so composing is called in its place.
 * @param {string} selector
 * @param {(element: HTMLElement) => void} typed
 * @param {() => void} composing
 */
export function onTyped(selector, typed, composing) {
  on("compositionstart", selector, composing);
  on("input", selector, (element, event) => (event instanceof InputEvent && event.isComposing ? composing() : typed(element)));
  on("compositionend", selector, typed); // Chrome's last input event comes before this
}

/**
 * Makes an element. Strings become text, never markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = one("#toast", HTMLElement);
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 5000);
}

/** The page's zone is either UTC or the browser's own. */
export function inUTC() {
  return document.documentElement.dataset.zone === "UTC";
}

/**
 * Returns an instant as the value of a datetime-local input, in the page's zone.
 * @param {number} ms
 */
export function fieldValue(ms) {
  const ahead = inUTC() ? 0 : -new Date(ms).getTimezoneOffset();
  return new Date(ms + ahead * 60_000).toISOString().replace(/(\.000)?Z$/, "");
}

/**
 * Reads a datetime-local input, in the page's zone.
 * @param {HTMLInputElement} input
 */
export function instantIn(input) {
  const parse = (/** @type {string} */ value) => Date.parse(inUTC() ? `${value}Z` : value);
  // When clocks go back, two instants read the same. A field that the user has left alone keeps the one it was given.
  const given = Number(input.dataset.instant ?? 0);
  return parse(input.value) === parse(fieldValue(given)) ? given : parse(input.value);
}

/**
 * Writes an instant as the server does.
 * @param {number} ms
 */
export function instant(ms) {
  const ahead = inUTC() ? 0 : -new Date(ms).getTimezoneOffset();
  const minutes = Math.abs(ahead) % 60;
  const offset = `${ahead < 0 ? "-" : "+"}${Math.floor(Math.abs(ahead) / 60)}${minutes ? `:${minutes}` : ""}`;
  return `${fieldValue(ms).slice(0, 19).replace("T", " ")} UTC${ahead ? offset : ""}`;
}
