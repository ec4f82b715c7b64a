// A job spec as form fields, and back. The hub alone judges the values.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { field, select } from "../lib/widgets.js";

const NAME = "[A-Za-z0-9][A-Za-z0-9._@\\-]{0,62}";
const SIZED = ["gpus", "cpus", "memory"];

/**
 * Whatever of `given` no field can hold exactly goes into the JSON field, so that a clone loses nothing.
 * @param {Me} me @param {CatalogItem[]} catalog @param {Cluster} cluster @param {string} name
 * @param {Record<string, any>} given
 */
export function specForm(me, catalog, cluster, name, given) {
  const { time_limit: limit } = given;
  if (limit % 60 === 0)
    given = { ...given, time_limit: limit % 3600 ? `${limit / 60}m` : `${limit / 3600}h` };
  const rest = { ...given };
  /** @type {Map<string, () => unknown>} */
  const readers = new Map();
  /** @type {Map<string, HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>} */
  const controls = new Map();
  const offered = (/** @type {string} */ kind) => catalog.filter((item) => item.kind === kind);

  /** @template {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} C @param {string} key @param {C} control */
  function plain(key, control) {
    control.value = String(given[key] ?? "");
    delete rest[key];
    controls.set(key, control);
    const isNumber = control.type === "number";
    readers.set(key, () =>
      control.value.trim() === "" ? undefined : isNumber ? Number(control.value) : control.value,
    );
    return control;
  }

  /** @param {string} key @param {string} placeholder @param {import("../lib/dom.js").Attributes} [more] */
  const input = (key, placeholder, more) => plain(key, h("input", { name: key, placeholder, ...more }));

  /** @param {string} label @param {string} key @param {string} none @param {[string, string][]} options */
  function choice(label, key, none, options) {
    if (given[key] && !options.some(([value]) => value === given[key]))
      options.push([given[key], given[key]]);
    return (
      options.length > 0 && field(label, plain(key, select({ name: key }, [["", none], ...options], "")))
    );
  }

  /** @param {string} key */
  function pairs(key) {
    const entries = Object.entries(given[key] ?? {});
    const control = h("textarea", { name: key, rows: 2, placeholder: "NAME=value", spellcheck: "false" });
    if (!entries.some(([, value]) => /[\r\n]/.test(String(value)))) {
      control.value = entries.map((entry) => entry.join("=")).join("\n");
      delete rest[key];
    }
    readers.set(key, () => parsePairs(key, control.value));
    return control;
  }

  function datasets() {
    const names = new Set([...offered("dataset").map((item) => item.name), ...(given.datasets ?? [])]);
    const boxes = [...names].map((value) =>
      h("input", { type: "checkbox", value, checked: given.datasets?.includes(value) }),
    );
    const chosen = () => boxes.filter((box) => box.checked).map((box) => box.value);
    delete rest.datasets;
    readers.set("datasets", () => (chosen().length ? chosen() : undefined));
    const labels = boxes.map((box) => h("label", { class: "switch" }, box, box.value));
    return boxes.length > 0 && h("fieldset", {}, h("legend", {}, "Datasets"), labels);
  }

  const named = (/** @type {Iterable<string>} */ names) =>
    [...names].map((each) => /** @type {[string, string]} */ ([each, each]));
  const types = new Set([
    ...offered("gpu_type").map((item) => item.name),
    ...cluster.nodes.flatMap((node) => node.gpu_type ?? []),
  ]);
  const task = h("input", {
    name: "task",
    value: name,
    required: true,
    pattern: NAME,
    title: "Letters, digits and . _ @ -",
  });
  const description = plain("description", h("textarea", { name: "description", class: "prose" }));
  description.rows = Math.min(4, description.value.split("\n").length);
  const images = h(
    "datalist",
    { id: "images" },
    offered("image").map((item) => h("option", { value: item.name }, item.description)),
  );
  const basics = [
    h("div", { class: "fields" }, field("Task", task), field("Description", description)),
    field(
      "Command",
      plain(
        "command",
        h("textarea", { name: "command", rows: 3, spellcheck: "false", placeholder: "python train.py" }),
      ),
      "The shell runs it on every node.",
    ),
    h(
      "div",
      { class: "fields" },
      me.pools.length > 1 && choice("Pool", "pool", "default", named(me.pools)),
      field("Nodes", input("nodes", "1", { type: "number", min: 1 })),
      choice(
        "Size",
        "size",
        "custom",
        offered("size").map((item) => [item.name, `${item.name} (${counted(item.details.gpus, "GPU")})`]),
      ),
      field("GPUs per node", input("gpus", "0", { type: "number", min: 0 })),
      choice("GPU type", "gpu_type", "any", named(types)),
      field("Image", input("image", "default", { list: "images" })),
      field("Time limit", input("time_limit", "such as 2h30m")),
      choice("Kind", "kind", "train", [["debug", "debug (notebook)"]]),
      choice("Benchmark", "benchmark", "none", named(offered("benchmark").map((item) => item.name))),
    ),
    datasets(),
  ];
  const rarer = [
    h(
      "div",
      { class: "fields" },
      field("CPUs per node", input("cpus", "default")),
      field("Memory per node", input("memory", "such as 16Gi")),
      field("Retries", input("retries", "0", { type: "number", min: 0 })),
      field("Continue from", input("continue_from", "a task")),
      choice("Team", "team", "default", named(me.teams)),
    ),
    h("div", { class: "fields" }, field("Environment", pairs("env")), field("Labels", pairs("labels"))),
  ];
  const others = h("textarea", {
    name: "others",
    rows: 3,
    spellcheck: "false",
    placeholder: '{"code": {"git": "https://..."}}',
  });
  others.value = Object.keys(rest).length ? JSON.stringify(rest, null, 2) : "";
  const open =
    Boolean(others.value) ||
    ["cpus", "memory", "retries", "continue_from", "team", "env", "labels"].some((key) => key in given);
  const more = h(
    "details",
    { open },
    h("summary", {}, "More options"),
    h("div", { class: "stack" }, rarer, field("Other keys of the spec, as JSON", others)),
  );

  // A number that was only copied would override the size that is chosen now.
  controls.get("size")?.addEventListener("change", () => {
    for (const [key, control] of controls)
      if (SIZED.includes(key) && control.value === String(given[key])) control.value = "";
  });

  function spec() {
    const whole = parseObject(others.value);
    for (const [key, read] of readers) {
      const value = read();
      if (value !== undefined)
        whole[key] =
          key in whole && typeof value === "object" && !Array.isArray(value)
            ? { ...whole[key], ...value }
            : value;
    }
    return whole;
  }

  return {
    fields: [basics, images, more],
    spec,
    task: () => task.value,
    pool: () => String(readers.get("pool")?.() ?? me.pools[0]),
  };
}

/** @param {string} key @param {string} text */
function parsePairs(key, text) {
  const pairs = text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const [name, ...value] = line.split("=");
      if (!value.length && key === "env")
        throw new Error(`env: the line of ${name.trim().slice(0, 20)} should be NAME=value`);
      return [name.trim(), value.join("=")];
    });
  return pairs.length ? Object.fromEntries(pairs) : undefined;
}

/** @param {string} text @returns {Record<string, any>} */
function parseObject(text) {
  let value;
  try {
    value = JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The other keys are not JSON: ${/** @type {Error} */ (error).message}`);
  }
  if (value?.constructor !== Object) throw new Error("The other keys should be a JSON object, in { }.");
  return value;
}
