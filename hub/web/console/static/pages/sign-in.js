import { get, send } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { field, problem } from "../lib/widgets.js";

/** @param {string} token */
export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("That is no token: it holds spaces or unusual letters.");
  await send("POST", ["sign-in"], undefined, { Authorization: `Bearer ${token}` });
  await get(["me"]).catch(() => {
    throw new Error("The browser did not keep the sign-in. Allow cookies for this site.");
  });
}

/** @param {() => void} onSignedIn @param {string} [why] */
export function signInPage(onSignedIn, why) {
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const errors = h("div", {}, why && problem(why));
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim()).then(onSignedIn, (error) => update(errors, problem(error)));
  };
  const hint = [
    "An administrator makes one with ",
    h("code", {}, "trainhub token create"),
    ". The first is in the hub's ",
    h("code", {}, "state/admin.token"),
    ".",
  ];
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    field("Token", token, hint),
    errors,
    h("button", { class: "primary" }, "Sign in"),
  );
}
