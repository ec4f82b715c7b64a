import { get, pathOf } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { card, quiet, table } from "../lib/widgets.js";

/** @param {Session} session @param {AbortSignal} signal */
export function gpusPanel(session, signal) {
  const [content, errors] = [h("div"), h("div")];

  async function refresh() {
    const running = session.state === "running" && session.ranks.some((rank) => rank.gpus);
    /** @type {RankGpus[]} */
    const ranks = running ? (await get(pathOf(session, "gpus"))).items : [];
    update(content, ranks.length > 0 && card("GPU use", gpuTable(ranks)));
    return running;
  }

  const soon = poll({ refresh, seconds: 3, errors, signal });
  /** @param {Session} latest */
  const show = (latest) => {
    session = latest;
    soon();
  };
  return { element: h("div", { class: "contents" }, content, errors), show };
}

/** @param {RankGpus[]} ranks */
export function gpuTable(ranks) {
  const rows = ranks.flatMap(({ rank, node, gpus }) =>
    gpus.map(
      (gpu, n) =>
        /** @type {[string, ...import("../lib/dom.js").Child[]]} */ ([
          `${rank}.${n}`,
          rank,
          node,
          gpu.name,
          gauge("Use", gpu.use_percent, 100, (percent) => `${percent} %`),
          gauge("Memory", gpu.memory_bytes, gpu.memory_total_bytes, size),
          gpu.celsius === null ? "–" : h("span", { class: "whole" }, `${gpu.celsius} °C`),
          gauge("Power", gpu.watts, gpu.watts_limit, (watts) => `${Math.round(watts)} W`),
        ]),
    ),
  );
  const problems = [...new Set(ranks.flatMap((rank) => rank.problem ?? []))].map((text) => {
    const whose = ranks.filter((rank) => rank.problem === text).map((rank) => rank.rank);
    return quiet(`No readings from rank ${whose.join(", ")}: ${text}.`);
  });
  return [
    rows.length > 0 && table("GPU use", ["Rank", "Node?", "GPU?", "Use", "Memory", "Temp.", "Power"], rows),
    problems,
  ];
}

/** @param {string} label @param {number | null} value @param {number | null} max @param {(value: number) => string} show */
function gauge(label, value, max, show) {
  if (value === null) return "–";
  return [
    h("div", { class: "whole" }, show(value)),
    max !== null && h("progress", { value, max, title: `of ${show(max)}`, "aria-label": label }),
  ];
}
