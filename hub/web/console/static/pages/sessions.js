import { getPages, news, queryString } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { moment, sentence, span } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { badge, field, quiet, select, sessionLink, table } from "../lib/widgets.js";
import { actionButtons } from "../session/actions.js";
import { shapeOf } from "../session/summary.js";

const PAGE = 50;
const STATES = ["queued", "starting", "running", "stopping", "succeeded", "failed", "stopped"];

/** @param {Visit} visit */
export function sessionsPage({ me, query, signal }) {
  const [list, errors, refusals] = [h("div"), h("div"), h("div")];
  const filters = filterForm(me, query);
  const wanted = () => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(filters)));
  let shown = PAGE;

  async function refresh() {
    /** @type {Page<Session>} */
    const { items, next } = await getPages(["sessions"], wanted(), shown);
    const none = Object.values(wanted()).some(Boolean)
      ? "No session fits these filters."
      : "There are no sessions yet. Start one with New run.";
    const more = () => {
      shown += PAGE;
      soon();
    };
    update(
      list,
      items.length
        ? table(
            "Sessions",
            ["Task", "State", "What?", "Size?", "Submitted?", "Ran?", "Actions"],
            items.map(row),
          )
        : quiet(none),
      next && h("button", { onclick: more }, "Show more"),
    );
  }

  /** @param {Session} session @returns {[string, ...import("../lib/dom.js").Child[]]} */
  function row(session) {
    const why = session.state !== "succeeded" && session.reason !== "requested" && session.detail;
    const what = session.spec.description || session.spec.command || session.kind;
    return [
      `${session.user}/${session.task}`,
      sessionLink(session, me),
      [badge(session.state), session.queue && h("small", {}, ` #${session.queue.position}`)],
      [
        h("div", { class: "clip", title: what }, what),
        why && h("small", { class: "clip", title: why }, sentence(why)),
      ],
      h("span", { class: "whole" }, shapeOf(session)),
      h("span", { class: "whole" }, moment(session.created_at ?? "")),
      h("span", { class: "whole" }, span(session.started_at, session.ended_at)),
      actionButtons(session, me, refusals, soon),
    ];
  }

  const soon = poll({ refresh, seconds: 5, errors, signal });
  news.addEventListener("change", soon, { signal });
  filters.oninput = () => {
    shown = PAGE;
    history.replaceState(null, "", `#/sessions${queryString(wanted())}`);
    soon();
  };
  const heading = h(
    "div",
    { class: "heading" },
    h("h1", {}, "Sessions"),
    h("a", { href: "#/new", class: "button primary" }, "New run"),
  );
  return h("div", { class: "stack" }, heading, filters, errors, refusals, h("div", { class: "card" }, list));
}

/** @param {Me} me @param {URLSearchParams} query */
function filterForm(me, query) {
  /** @param {string} name @param {string} placeholder */
  const text = (name, placeholder) =>
    h("input", { type: "search", name, placeholder, maxlength: 63, value: query.get(name) });
  /** @param {string} name @param {[string, string][]} options */
  const choice = (name, options) => select({ name }, options, query.get(name) ?? "");
  return h(
    "form",
    { class: "fields", role: "search", onsubmit: (event) => event.preventDefault() },
    field("Task", text("search", "any")),
    field(
      "State",
      choice("state", [
        ["", "any"],
        ...STATES.map((state) => /** @type {[string, string]} */ ([state, state])),
      ]),
    ),
    field("Label", text("label", "name=value")),
    me.admin
      ? field("User", text("user", "everyone"))
      : field(
          "Whose",
          choice("shared", [
            ["", "mine"],
            ["true", "shared with me"],
          ]),
        ),
  );
}
