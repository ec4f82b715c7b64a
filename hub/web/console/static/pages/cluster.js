import { get, news } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { counted, moment, sentence } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { badge, card, quiet, sessionLink, table, tiles, warning } from "../lib/widgets.js";
import { gpuTable } from "../session/gpus.js";
import { shapeOf } from "../session/summary.js";

const MOST_DRAWN = 16;
const MOST_WATCHED = 8;

/** @param {Visit} visit */
export function clusterPage({ me, signal }) {
  const [content, errors, use, useErrors] = [h("div", { class: "stack" }), h("div"), h("div"), h("div")];
  /** @type {{user: string, task: string}[]} */
  let holders = [];

  async function refresh() {
    /** @type {[Cluster, Queue]} */
    const [cluster, queue] = await Promise.all([get(["cluster"]), get(["queue"])]);
    const before = JSON.stringify(holders);
    const known = cluster.nodes
      .flatMap((node) => node.holders)
      .flatMap(({ user, task, gpus }) => (user && task && gpus ? [{ user, task }] : []));
    holders = [...new Map(known.map((each) => [`${each.user}/${each.task}`, each])).values()];
    if (JSON.stringify(holders) !== before) refreshUse();
    update(
      content,
      tiles([
        ["Free GPUs", cluster.gpus_free],
        ["GPUs in use", cluster.gpus_used],
        ["Active runs", cluster.running],
        ["Waiting runs", cluster.queued],
      ]),
      card("Nodes", cluster.nodes.length ? nodeTable(cluster.nodes, me) : quiet("The hub sees no nodes.")),
      card("Queue", queueTable(queue, me)),
    );
  }

  async function readUse() {
    const watched = holders.slice(0, MOST_WATCHED);
    const readings = await Promise.all(
      watched.map(({ user, task }) => get(["sessions", user, task, "gpus"])),
    );
    const parts = watched.map(
      (session, n) =>
        readings[n].items.length > 0 && [h("h3", {}, sessionLink(session, me)), gpuTable(readings[n].items)],
    );
    const more =
      holders.length > MOST_WATCHED &&
      quiet(`${counted(holders.length - MOST_WATCHED, "more run")}: each shows this on its own page.`);
    update(use, parts.some(Boolean) && card("GPU use", parts, more));
  }

  const refreshUse = poll({ refresh: readUse, seconds: 5, errors: useErrors, signal });
  news.addEventListener("change", poll({ refresh, seconds: 3, errors, signal }), { signal });
  return h("div", { class: "stack" }, h("h1", {}, "Cluster"), errors, content, use, useErrors);
}

/** @param {ClusterNode[]} nodes @param {Me} me */
function nodeTable(nodes, me) {
  return table(
    "Nodes",
    ["Node", "Pool?", "Type?", "State", "GPUs", "Held by"],
    nodes.map((node) => [
      `${node.pool}/${node.name}`,
      node.name,
      node.pool,
      node.gpu_type,
      [
        badge(!node.online ? "offline" : node.cordoned ? "cordoned" : node.avoided ? "avoided" : "online"),
        node.avoided && h("small", { class: "clip" }, node.avoided),
      ],
      [gpuSquares(node), h("small", { class: "whole" }, `${node.gpus_free} of ${node.gpus} free`)],
      heldBy(node, me),
    ]),
  );
}

/** @param {ClusterNode} node */
function gpuSquares({ gpus, gpus_free: free }) {
  const squares = Array.from({ length: gpus > MOST_DRAWN ? 0 : gpus }, (_, n) =>
    h("i", { class: n < gpus - free && "taken" }),
  );
  return h("span", { class: "gpus", "aria-hidden": "true" }, squares);
}

/** @param {ClusterNode} node @param {Me} me */
function heldBy(node, me) {
  const rows = node.holders.map(({ user, task, gpus }) =>
    h(
      "div",
      {},
      user && task ? sessionLink({ user, task }, me) : "another user",
      h("small", {}, ` ${counted(gpus, "GPU")}`),
    ),
  );
  const others = node.gpus - node.gpus_free - node.holders.reduce((sum, holder) => sum + holder.gpus, 0);
  const outside = others > 0 && node.online && !node.cordoned;
  return [rows, outside && h("div", {}, "outside the hub", h("small", {}, ` ${counted(others, "GPU")}`))];
}

/** @param {Queue} queue @param {Me} me */
function queueTable({ items, total, paused }, me) {
  const rows = items.map(
    (session) =>
      /** @type {[string, ...import("../lib/dom.js").Child[]]} */ ([
        `${session.user}/${session.task}`,
        session.queue?.position,
        sessionLink(session, me),
        h("span", { class: "whole" }, shapeOf(session)),
        session.queue?.estimated_start ? moment(session.queue.estimated_start) : "unknown",
        sentence(session.detail),
      ]),
  );
  return [
    Object.entries(paused).map(([pool, why]) =>
      warning(`Admission is paused in ${pool}${why && `: ${why}`}`),
    ),
    rows.length > 0 && table("Queue", ["Place", "Task", "Size?", "Estimated start", "Why?"], rows),
    total > rows.length &&
      quiet(
        `${counted(total - rows.length, rows.length ? "more run" : "run")} waiting${me.admin ? "" : ", of other users"}.`,
      ),
    !total && quiet("Nothing is waiting."),
  ];
}
