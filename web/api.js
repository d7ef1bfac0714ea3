// Calls to the relay that served the page. The token lasts as long as the tab.

const TOKEN_KEY = "outboxd-token";
const READ_TIMEOUT_MS = 35_000; // just past the API's own default

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came
   * @param {{detail?: string, title?: string, hint?: string, result?: unknown}} problem
   */
  constructor(status, problem) {
    super(problem.detail ?? problem.title ?? `The relay answered with status ${status}.`);
    this.status = status;
    this.hint = problem.hint;
    this.result = problem.result;
  }
}

/** Sends "refused" when the relay turns the token down. */
export const session = new EventTarget();

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function call(path, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`, "Content-Type": "application/json" };
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => null);
  if (response === null) throw new ApiError(0, { detail: "The relay did not answer." });
  if (response.status === 401) session.dispatchEvent(new Event("refused"));
  const body = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, body ?? {});
  if (body === null) throw new ApiError(0, { detail: "The relay's answer broke off." });
  return body;
}

/**
 * If only some databases failed, this gives the others' part; the entries in its "databases" say which failed.
 * @param {string} path
 * @param {Record<string, unknown>} parameters those that are null, undefined or false are left out
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, parameters, signal) {
  const query = Object.entries(parameters)
    .filter(([, value]) => value !== null && value !== undefined && value !== false)
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  try {
    return await call(query.length > 0 ? `${path}?${query.join("&")}` : path, {
      signal: AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]),
    });
  } catch (error) {
    if (error instanceof ApiError && error.result) return error.result;
    throw error;
  }
}

/**
 * @param {string} path
 * @param {Record<string, unknown>} body
 * @param {AbortSignal} [signal]
 */
export const post = (path, body = {}, signal) => call(path, { method: "POST", body: JSON.stringify(body), signal });
