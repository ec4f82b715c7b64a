// The REST routes. The token travels in a cookie that this code cannot read.

const PATIENCE_MS = 150_000; // listing a volume may have to start a pod

export class ApiError extends Error {
  /** @param {number} status 0 if the hub did not answer @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Fires `signed-out`, and `change` with each state that one of the user's runs enters. */
export const news = new EventTarget();

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @param {string[]} path @param {Query} [query] */
export function url(path, query = {}) {
  return `/api/v1/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @param {{user: string, task: string}} session @param {...string} rest */
export function pathOf({ user, task }, ...rest) {
  return ["sessions", user, task, ...rest];
}

/** @param {string} address @param {RequestInit} [options] */
export async function request(address, options = {}) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
    () => {
      throw new ApiError(0, "The hub does not answer.");
    },
  );
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The answer was ${response.status} ${response.statusText}.`;
  if (response.status === 401) news.dispatchEvent(new CustomEvent("signed-out", { detail }));
  throw new ApiError(response.status, detail);
}

/** @param {string[]} path @param {Query} [query] @returns {Promise<any>} */
export async function get(path, query) {
  return (await request(url(path, query))).json();
}

/**
 * Up to `most` items of a list that comes in pages.
 * @param {string[]} path @param {Query} query @param {number} most @returns {Promise<Page<any>>}
 */
export async function getPages(path, query, most) {
  /** @type {Page<any>} */
  const all = { items: [], next: null };
  do {
    const page = await get(path, {
      ...query,
      after: all.next,
      limit: Math.min(1000, most - all.items.length),
    });
    all.items.push(...page.items);
    all.next = page.next;
  } while (all.next && all.items.length < most);
  return all;
}

/**
 * @param {string} method @param {string[]} path @param {object} [body] @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, headers = {}) {
  const json = body && {
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...headers },
  };
  const response = await request(url(path), { method, headers, ...json });
  return response.status === 204 ? null : response.json();
}
