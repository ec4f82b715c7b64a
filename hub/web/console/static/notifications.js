// Opt-in notifications of the starts and ends of the user's own runs, while a console's tab is open.

import { news } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { sentence } from "./lib/format.js";
import { linkTo } from "./lib/widgets.js";

const KEY = "trainhub.notify";
const WORDS = new Map([
  ["running", "started"],
  ["succeeded", "succeeded"],
  ["failed", "failed"],
  ["stopped", "was stopped"],
]);

function isOn() {
  return (
    "Notification" in window && Notification.permission === "granted" && localStorage.getItem(KEY) === "on"
  );
}

/** @param {Me} me @param {AbortSignal} signal @param {(text: string) => void} onRefusal */
export function notificationSwitch(me, signal, onRefusal) {
  const box = h("input", { type: "checkbox", checked: isOn() });
  box.onchange = async () => {
    localStorage.setItem(KEY, box.checked ? "on" : "off");
    if (box.checked && "Notification" in window) await Notification.requestPermission();
    if (box.checked && !isOn()) {
      box.checked = false;
      onRefusal(
        isSecureContext
          ? "The browser blocks this site's notifications."
          : "Browsers notify only over HTTPS or on localhost.",
      );
    }
  };
  news.addEventListener("change", (event) => notify(me, /** @type {CustomEvent} */ (event).detail), {
    signal,
  });
  return h("label", { class: "switch", title: "When one of your runs starts or ends" }, box, "Notify me");
}

/** @param {Me} me @param {Session | null} session */
function notify(me, session) {
  if (!session || session.user !== me.user || !WORDS.has(session.state) || !isOn()) return;
  const notification = new Notification(`${session.task} ${WORDS.get(session.state)}`, {
    body: session.reason ? sentence(session.detail) : `Run ${session.run}`,
    tag: `${session.run_id} ${session.state}`, // so that several tabs show it once
  });
  notification.onclick = () => {
    focus();
    location.hash = linkTo(session);
  };
}
