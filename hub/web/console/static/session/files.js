import { get, pathOf, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, size } from "../lib/format.js";
import { problem, quiet, table } from "../lib/widgets.js";

const MOST_SHOWN = 2000;

/** It asks only once it is opened, because after a run that may start a pod. @param {Session} session */
export function filesPanel(session) {
  const content = h("div", { class: "stack", tabindex: -1 });
  const panel = h("details", { class: "card" }, h("summary", {}, "Model files"), content);
  /** @type {string[]} */
  let current = [];

  /** @param {string[]} folder */
  async function open(folder) {
    current = folder;
    if (content.contains(document.activeElement)) content.focus();
    content.replaceChildren(quiet("Reading the volume …"));
    const body = await get(pathOf(session, "files", ...folder)).then(
      ({ items }) => listing(folder, items),
      problem,
    );
    if (folder === current) content.replaceChildren(toolbar(folder), body);
  }

  /** @param {string} name @param {string[]} folder */
  const opener = (name, folder) => h("button", { class: "link", onclick: () => open(folder) }, `${name}/`);

  /** @param {string[]} folder */
  function toolbar(folder) {
    const crumbs = ["model", ...folder].map((name, depth) => opener(name, folder.slice(0, depth)));
    const archive = url(pathOf(session, "files", ...folder), { archive: "tar" });
    const actions = [
      h("button", { onclick: () => open(folder) }, "Refresh"),
      h("a", { class: "button", href: archive, download: true }, "Download folder"),
    ];
    return h(
      "div",
      { class: "heading" },
      h("nav", { "aria-label": "Folder" }, crumbs),
      h("div", { class: "actions" }, actions),
    );
  }

  /** @param {string[]} folder @param {VolumeFile[]} files */
  function listing(folder, files) {
    if (!files.length) return quiet("This folder is empty. A run keeps what it writes to $HUB_MODEL_DIR.");
    const rows = files.slice(0, MOST_SHOWN).map(({ name, is_dir, size: bytes, modified_at }) => {
      const path = [...folder, name];
      const link = is_dir
        ? opener(name, path)
        : h("a", { href: url(pathOf(session, "files", ...path)), download: true }, name);
      return /** @type {[string, ...import("../lib/dom.js").Child[]]} */ ([
        name,
        link,
        is_dir ? "" : size(bytes),
        moment(modified_at),
      ]);
    });
    const rest =
      files.length > MOST_SHOWN &&
      quiet(`${files.length - MOST_SHOWN} more are not shown; \`trainhub files\` lists all.`);
    return h("div", {}, table("Files", ["Name", "Size", "Changed?"], rows), rest);
  }

  panel.ontoggle = () => panel.open && open(current);
  return panel;
}
