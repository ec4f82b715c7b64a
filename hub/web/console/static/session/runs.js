import { getPages, pathOf } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { moment, sentence, span } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { badge, card, linkTo, table } from "../lib/widgets.js";

const PAGE = 20;

/** @param {Session} session @param {AbortSignal} signal */
export function runsPanel(session, signal) {
  const [list, errors] = [h("div"), h("div")];
  let shown = PAGE;

  async function refresh() {
    /** @type {Page<Session>} */
    const { items, next } = await getPages(pathOf(session, "runs"), {}, shown);
    const rows = items.map(
      (run) =>
        /** @type {[number, ...import("../lib/dom.js").Child[]]} */ ([
          run.run,
          h("a", { href: linkTo(run, run.run), class: "whole" }, `Run ${run.run}`),
          badge(run.state),
          moment(run.created_at ?? ""),
          span(run.started_at, run.ended_at),
          sentence(run.detail),
        ]),
    );
    const more = () => {
      shown += PAGE;
      soon();
    };
    update(
      list,
      table("Runs", ["Run", "State", "Submitted", "Ran", "Why?"], rows),
      next && h("button", { onclick: more }, "Show more"),
    );
    return !items[0].ended_at;
  }

  const soon = poll({ refresh, seconds: 10, errors, signal });
  return { element: card("Runs", list, errors), show: /** @type {(session: Session) => void} */ (soon) };
}
