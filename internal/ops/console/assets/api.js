// @ts-check
// Requests to the dispatcher that served the page.
import { say } from "./page.js";

const PATIENCE_MS = 60_000;

/** An answer other than 200. Its code is the API's, or empty if something else answered. */
export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function isConflict(error) {
  return error instanceof Refusal && error.code === "conflict";
}

/**
 * Returns an answer whose status is 200, or throws a Refusal.
 * @param {string} url
 * @param {string} [body] JSON to post
 */
export async function request(url, body) {
  const post = body === undefined ? {} : { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const response = await fetch(url, { ...post, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Refusal("", say("offline"));
  });
  if (response.status === 401 || (response.redirected && new URL(response.url).pathname.endsWith("/signin"))) {
    throw new Refusal("unauthorized", say("signedOut"));
  }
  if (response.ok) return response;
  const text = await response.text();
  if (response.headers.get("Content-Type")?.startsWith("application/json")) {
    const refusal = JSON.parse(text);
    throw new Refusal(refusal.code ?? "", refusal.error ?? say("status", response.status));
  }
  throw new Refusal("", parse(text).querySelector("#error p")?.textContent ?? say("status", response.status));
}

/** @param {string} html */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/**
 * Posts to a route of the API. Every action is safe to repeat, and the error says so if the answer is not the API's own.
 * @param {string} route
 * @param {object} fields
 * @param {Record<string, string | undefined>} [typed] fields of JSON that are sent as they are written: parsing them
 *   would round a long order number
 */
export async function call(route, fields, typed = {}) {
  let body = JSON.stringify(fields);
  for (const [name, json] of Object.entries(typed)) {
    if (json !== undefined) body = `${body.slice(0, -1)},"${name}":${json}}`;
  }
  try {
    return await (await request(`api/v1/${route}`, body)).json();
  } catch (error) {
    if (error instanceof Refusal && error.code) throw error;
    const cause = error instanceof Refusal ? error.message : say("offline");
    throw new Refusal("", "dryRun" in fields && fields.dryRun ? cause : say("inDoubt", cause));
  }
}
