// The frame around the pages: sign-in, navigation, and the link to the hub.

import { ApiError, get, news, send, url } from "./lib/api.js";
import { h, update } from "./lib/dom.js";
import { keepOpen } from "./lib/sockets.js";
import { problem } from "./lib/widgets.js";
import { notificationSwitch } from "./notifications.js";
import { clusterPage } from "./pages/cluster.js";
import { newRunPage } from "./pages/new-run.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { signIn, signInPage } from "./pages/sign-in.js";
import { usagePage } from "./pages/usage.js";

/** @type {Map<string, [title: string, page: (visit: Visit) => Node | Promise<Node>]>} */
const PAGES = new Map([
  ["sessions", ["Sessions", (visit) => (visit.path.length === 2 ? sessionPage(visit) : sessionsPage(visit))]],
  ["new", ["New run", newRunPage]],
  ["cluster", ["Cluster", clusterPage]],
  ["usage", ["Usage", usagePage]],
]);
const [header, offline, main] = /** @type {HTMLElement[]} */ ([...document.body.children]);

/** @type {Me | null} */
let me = null;
let signedIn = new AbortController();
let visit = new AbortController();

function brand() {
  return h(
    "a",
    { href: "#/sessions", class: "brand" },
    h("img", { src: "/console/icon.svg", alt: "" }),
    "trainhub",
  );
}

/** @param {string} [why] */
function askForToken(why) {
  me = null;
  signedIn.abort();
  visit.abort();
  document.title = "Sign in · trainhub";
  update(offline);
  header.replaceChildren(brand());
  main.replaceChildren(signInPage(start, why));
  main.querySelector("input")?.focus();
}

/** @param {Me} user */
function enter(user) {
  me = user;
  signedIn.abort();
  const { signal } = (signedIn = new AbortController());
  const signOut = () => send("POST", ["sign-out"]).then(() => askForToken(), complain);
  header.replaceChildren(
    brand(),
    h(
      "nav",
      { "aria-label": "Pages" },
      [...PAGES].map(([name, [title]]) => h("a", { href: `#/${name}` }, title)),
    ),
    h(
      "div",
      { class: "account" },
      notificationSwitch(user, signal, complain),
      h("b", {}, user.user),
      h("button", { onclick: signOut }, "Sign out"),
    ),
  );
  keepOpen({
    address: () => url(["events"]),
    onFrame: (frame) =>
      news.dispatchEvent(
        new CustomEvent("change", { detail: frame.type === "state" ? frame.session : null }),
      ),
    onStatus: (online) =>
      update(
        offline,
        !online && "Offline: the hub cannot be reached. Runs go on, and this page will catch up.",
      ),
    signal,
  });
}

/** @param {unknown} error */
function complain(error) {
  main.querySelector(":scope > .notice")?.remove();
  main.prepend(problem(error));
}

/** @param {Me} me */
async function showPage(me) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [route, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, ...path] = (route || "sessions").split("/");
  const [title, page] = PAGES.get(name) ?? ["Not found", () => problem("There is no such page.")];
  for (const link of header.querySelectorAll("nav a"))
    link.ariaCurrent = link.textContent === title ? "page" : null;
  document.title = `${title} · trainhub`;
  let content;
  try {
    content = await page({
      me,
      path: path.map(decodeURIComponent),
      query: new URLSearchParams(query),
      signal,
    });
  } catch (error) {
    content = problem(error);
    // The next change is at the latest the hub's return.
    if (error instanceof ApiError && !error.status)
      news.addEventListener("change", () => showPage(me), { signal });
  }
  if (signal.aborted) return;
  main.replaceChildren(content);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function start() {
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  try {
    if (token) {
      history.replaceState(null, "", "#/sessions");
      await signIn(token);
    }
    const user = token || !me ? await get(["me"]) : me;
    if (user !== me) enter(user);
    await showPage(user);
  } catch (error) {
    const unknown = error instanceof ApiError && error.status === 401 && !token;
    askForToken(unknown ? undefined : /** @type {Error} */ (error).message);
  }
}

news.addEventListener("signed-out", (event) => {
  const why = /** @type {CustomEvent<string>} */ (event).detail;
  if (me)
    askForToken(
      why.startsWith("there is no token") ? "You were signed out." : `You were signed out: ${why}.`,
    );
});
addEventListener("hashchange", start);
start();
