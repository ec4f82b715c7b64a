// Keeping a part of a page fresh.

import { ApiError } from "./api.js";
import { update } from "./dom.js";
import { problem } from "./widgets.js";

const SHORTEST_PAUSE_MS = 250;

/**
 * Calls `refresh` now, and again every so often while the tab can be seen; never twice at once.
 * @param {object} options
 * @param {() => Promise<unknown>} options.refresh it returns false once there will be nothing new
 * @param {number} options.seconds
 * @param {Element} options.errors where a failure is shown
 * @param {AbortSignal} options.signal
 * @returns {() => void} asks for a refresh soon
 */
export function poll({ refresh, seconds, errors, signal }) {
  let wanted = false;
  let wake = () => {};
  const soon = () => {
    wanted = true;
    wake();
  };
  /** @param {number | null} ms */
  const rest = (ms) =>
    new Promise((resolve) => {
      const timer = ms === null ? undefined : setTimeout(resolve, ms);
      wake = () => resolve(clearTimeout(timer));
    });
  const attempt = async () => {
    try {
      const more = await refresh();
      update(errors);
      return more;
    } catch (error) {
      const offline = error instanceof ApiError && error.status === 0; // the banner says so
      return update(errors, !offline && problem(error));
    }
  };
  document.addEventListener("visibilitychange", soon, { signal });
  signal.addEventListener("abort", soon);
  (async () => {
    while (!signal.aborted) {
      wanted = false;
      const done = (await attempt()) === false || document.hidden;
      await new Promise((resolve) => setTimeout(resolve, SHORTEST_PAUSE_MS));
      if (!wanted) await rest(done ? null : seconds * 1000 - SHORTEST_PAUSE_MS);
    }
  })();
  return soon;
}
