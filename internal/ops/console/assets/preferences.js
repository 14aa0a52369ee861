// @ts-check
// Language, theme and time zone. They are cookies, since the server draws the pages; viewer.go reads them.
import { inUTC, on, say } from "./page.js";

const root = document.documentElement;

/** @param {string} name */
function recall(name) {
  return document.cookie.split("; ").find((cookie) => cookie.startsWith(`${name}=`))?.slice(name.length + 1);
}

/**
 * With no path, a cookie belongs to the console's prefix.
 * @param {string} name
 * @param {string} value
 */
function remember(name, value) {
  document.cookie = `${name}=${value}; max-age=31536000; samesite=lax`;
}

export function startPreferences() {
  on("click", "[data-language]", (button) => {
    remember("nacron_language", button.dataset.language ?? "");
    location.reload();
  });

  on("click", "#theme", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    // Switching back to the system's theme follows the system again.
    if (root.dataset.theme === system) delete root.dataset.theme;
    remember("nacron_theme", root.dataset.theme ?? "");
  });

  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
  if (recall("nacron_zone") !== zone) {
    remember("nacron_zone", zone);
    // Where cookies are refused, this would reload for ever.
    const kept = recall("nacron_zone") === zone;
    if (kept && root.dataset.zone !== zone && !document.getElementById("signin")) location.reload();
  }
  const button = document.getElementById("zone");
  if (button && zone !== "UTC") {
    button.hidden = false;
    button.textContent = say("useZone", inUTC() ? zone : "UTC");
    button.addEventListener("click", () => {
      remember("nacron_utc", inUTC() ? "" : "yes");
      location.reload();
    });
  }
}
