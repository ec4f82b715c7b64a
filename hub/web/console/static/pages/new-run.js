import { get, getPages, pathOf, send } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { linkTo, problem, quiet } from "../lib/widgets.js";
import { specForm } from "./spec-form.js";

/** With `?from=USER/TASK` the form starts as a copy of that session's spec. @param {Visit} visit */
export async function newRunPage({ me, query, signal }) {
  const [user, task] = query.get("from")?.split("/") ?? [];
  const [catalog, cluster, original] = await Promise.all([
    getPages(["catalog"], {}, 5000),
    get(["cluster"]),
    task ? get(pathOf({ user, task }), { run: query.get("run") }) : null,
  ]);
  const name = `${task ? task.replace(/-[0-9a-f]{4}$/, "").slice(0, 58) : "run"}-${randomHex(2)}`;
  const form = specForm(me, catalog.items, cluster, name, original?.spec ?? {});
  const [free, errors, refusal] = [h("div", { class: "stack" }), h("div"), h("div")];
  const button = h("button", { class: "primary" }, "Start run");
  let requestKey = randomHex(16); // a second try after a lost answer starts no second run

  const showFree = () => update(free, freeGpus(cluster, form.pool()));
  const refresh = async () => {
    Object.assign(cluster, await get(["cluster"]));
    showFree();
  };
  const oninput = () => {
    requestKey = randomHex(16);
    showFree();
  };
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    try {
      const path = pathOf({ user: me.user, task: form.task() }, "runs");
      location.hash = linkTo(await send("POST", path, form.spec(), { "Idempotency-Key": requestKey }));
    } catch (error) {
      update(refusal, problem(error));
    }
  }

  poll({ refresh, seconds: 3, errors, signal });
  return h(
    "div",
    { class: "stack" },
    h("h1", {}, task ? `New run, like ${task}` : "New run"),
    h(
      "div",
      { class: "columns" },
      h(
        "form",
        { class: "card stack", onsubmit, oninput },
        form.fields,
        refusal,
        h("div", { class: "actions" }, button),
      ),
      h("section", { class: "card", "aria-label": "Free GPUs" }, h("h2", {}, "Free GPUs"), free, errors),
    ),
  );
}

/** @param {Cluster} cluster @param {string} pool */
function freeGpus(cluster, pool) {
  const nodes = cluster.nodes.filter((node) => node.pool === pool && node.gpus);
  const types = [...new Set(nodes.map((node) => node.gpu_type))].map((type) => {
    const own = nodes.filter((node) => node.gpu_type === type);
    const [free, all] = [
      own.reduce((sum, node) => sum + node.gpus_free, 0),
      own.reduce((sum, node) => sum + node.gpus, 0),
    ];
    return h(
      "div",
      {},
      h("div", { class: "heading" }, h("b", {}, type ?? "GPUs"), `${free} of ${all} free`),
      h("progress", { max: all, value: free, "aria-label": `Free GPUs of ${type ?? pool}` }),
      h("small", {}, `At most ${Math.max(...own.map((node) => node.gpus_free))} on one node`),
    );
  });
  return [
    types.length ? types : quiet(`The pool ${pool} shows no GPUs.`),
    quiet(`${counted(cluster.queued, "run")} waiting.`),
  ];
}

/** @param {number} bytes */
function randomHex(bytes) {
  return [...crypto.getRandomValues(new Uint8Array(bytes))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");
}
