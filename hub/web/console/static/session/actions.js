// The buttons that act on a session.

import { pathOf, queryString, send } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { confirmed, problem } from "../lib/widgets.js";

/**
 * @param {Session} session @param {Me} me @param {Element} refusals @param {(action: string) => unknown} onDone
 * @param {number} [earlierRun] such a run can only be cloned, since the rest acts on the latest
 */
export function actionButtons(session, me, refusals, onDone, earlierRun) {
  const { user, task, ended_at: ended } = session;
  const mayAct = (me.admin || me.user === user) && !earlierRun;

  /** @param {string} name @param {() => Promise<unknown>} act @param {string} [consequence] asked about first */
  function button(name, act, consequence) {
    async function onclick() {
      if (consequence && !(await confirmed(`${name} ${task}?`, consequence, name))) return;
      update(refusals);
      await act().then(
        () => onDone(name),
        (error) => update(refusals, problem(error)),
      );
    }
    const key = name === "Restart" ? "Stop" : name; // each turns into the other, and keeps the focus
    return h("button", { onclick, "data-key": key, "aria-label": `${name} ${task}` }, name);
  }

  async function openNotebook() {
    const link = await send("POST", pathOf(session, "notebook"));
    open(link.url, "_blank", "noopener");
  }

  const clone = `#/new${queryString({ from: `${user}/${task}`, run: earlierRun })}`;
  return h(
    "div",
    { class: "actions" },
    session.kind === "debug" &&
      session.state === "running" &&
      me.user === user &&
      button("Open notebook", openNotebook),
    h("a", { class: "button", href: clone, "aria-label": `Clone ${task}` }, "Clone"),
    mayAct &&
      !ended &&
      button(
        "Stop",
        () => send("POST", pathOf(session, "stop")),
        "Its ranks get SIGTERM. Its log and its model files stay.",
      ),
    mayAct && ended && button("Restart", () => send("POST", pathOf(session, "restart"))),
    mayAct &&
      ended &&
      button(
        "Delete",
        () => send("DELETE", pathOf(session)),
        "The logs and the model files of all its runs are removed for good.",
      ),
  );
}
