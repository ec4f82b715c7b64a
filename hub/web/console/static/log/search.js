// Search over a run's whole log, which the hub carries out.

import { get, pathOf } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { problem } from "../lib/widgets.js";
import { plain } from "./ansi.js";

const PAGE = 100;

/**
 * @param {Session} session @param {() => string} rank the one to search, or "" for all
 * @param {(match: LogMatch) => void} onChoice @param {AbortSignal} signal
 */
export function logSearch(session, rank, onChoice, signal) {
  const input = h("input", {
    type: "search",
    placeholder: "Search the whole log",
    "aria-label": "Search the whole log",
    maxlength: 256,
  });
  const results = h("div", { class: "matches" });
  /** @type {object} */
  let current = {};

  /** @param {{text: string, rank: string, run: number}} query @param {LogMatch[]} found @param {string | null} next */
  async function search(query, found, next) {
    current = query;
    const wanted = found.length + PAGE;
    try {
      do {
        show(query, found, "Searching …");
        /** @type {Page<LogMatch>} */
        const page = await get(pathOf(session, "log", "search"), {
          ...query,
          after: next,
          limit: wanted - found.length,
        });
        if (current !== query || signal.aborted) return;
        [found, next] = [[...found, ...page.items], page.next];
      } while (next && found.length < wanted);
      const onclick = () => {
        // The button is about to go, and the new matches will follow the last one.
        [...results.querySelectorAll("button")].at(-1)?.focus();
        search(query, found, next);
      };
      const more = next && h("button", { class: "link", onclick }, "Find more");
      show(query, found, [`${counted(found.length, "line")}${next ? " so far" : ""}. `, more]);
    } catch (error) {
      update(results, problem(error));
    }
  }

  /** @param {{text: string}} query @param {LogMatch[]} found @param {import("../lib/dom.js").Child} status */
  function show({ text }, found, status) {
    const rows = found.map((match) => {
      const label = session.ranks.length > 1 && match.rank;
      return h(
        "li",
        {},
        h("button", { onclick: () => onChoice(match), "data-rank": label }, marked(plain(match.text), text)),
      );
    });
    update(
      results,
      h("small", { role: "status" }, status),
      rows.length > 0 && h("ol", { "aria-label": "Matches" }, rows),
    );
  }

  input.oninput = () => {
    current = {};
    update(results);
  };
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value) search({ text: input.value, rank: rank(), run: session.run }, [], null);
  };
  return { form: h("form", { role: "search", onsubmit }, input), results };
}

/** @param {string} line @param {string} text */
function marked(line, text) {
  const at = line.toLowerCase().indexOf(text.toLowerCase());
  return at < 0
    ? line
    : [line.slice(0, at), h("mark", {}, line.slice(at, at + text.length)), line.slice(at + text.length)];
}
