// @ts-check
// Filters and links that change the page in place, and "/" for search.
import { refresh } from "./live.js";
import { on, onTyped } from "./page.js";

const TYPING_PAUSE_MS = 200;

/** @param {string} url */
function stay(url) {
  history.replaceState(null, "", url);
  refresh();
}

/** @param {HTMLElement} form */
function filter(form) {
  if (!(form instanceof HTMLFormElement)) return;
  // A year reads 0002, 0020 and 0202 while it is being typed.
  if ([...form.querySelectorAll("input")].some((input) => input.validity.rangeUnderflow)) return;
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (value) query.set(name, String(value));
  }
  stay(`${form.getAttribute("action")}?${query}`);
}

export function startNavigation() {
  let timer = 0;
  const wait = () => clearTimeout(timer);
  onTyped("[data-filter]", (form) => {
    wait();
    timer = setTimeout(filter, TYPING_PAUSE_MS, form);
  }, wait);
  on("submit", "[data-filter]", (form, event) => {
    event.preventDefault();
    filter(form);
  });
  on("click", "a[data-stay]", (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    stay(link.getAttribute("href") ?? "");
  });

  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (event.key !== "/" || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const search = document.getElementById("search");
    if (search) search.focus();
    else document.getElementById("find")?.click();
  });

  // A browser keeps the session's cookie back when a link comes from another site, as an alert's does. It sends it
  // with a request of our own.
  const next = document.getElementById("signin")?.dataset.next;
  if (next && !document.referrer.startsWith(`${location.origin}/`)) {
    fetch(next, { method: "HEAD", redirect: "manual" }).then(
      (response) => response.ok && location.replace(next),
      () => {}, // the form is still there
    );
  }
}
