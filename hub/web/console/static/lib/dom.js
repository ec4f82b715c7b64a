// Building and updating elements. Strings only ever become text nodes, so no user's text can become markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "onpointermove", "onpointerleave"]);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === false || child === "" || child == null) return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * Give `parent` these children, but keep the nodes that it has where they fit, and with them the focus and
 * the selection. An element with a `data-key` is only ever matched with its like.
 * @param {Element} parent @param {...Child} children
 */
export function update(parent, ...children) {
  const wanted = nodesOf(children);
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  /** @type {Node | null} */
  let old = parent.firstChild;
  for (const node of wanted) {
    if (old && node instanceof Element && node.hasAttribute("data-key")) old = bringForward(keyOf(node), old);
    if (old && keyOf(old) === keyOf(node)) {
      adopt(old, node);
      old = old.nextSibling;
    } else parent.insertBefore(node, old);
  }
  while (old?.nextSibling) old.nextSibling.remove();
  if (old) parent.removeChild(old);
}

/** The node that is in `place` once a later one with that key has moved there. @param {string} key @param {Node} place */
function bringForward(key, place) {
  /** @type {Node | null} */
  let found = place;
  while (found && keyOf(found) !== key) found = found.nextSibling;
  if (!found || found === place) return place;
  const focused = document.activeElement;
  place.parentNode?.insertBefore(found, place);
  if (focused instanceof HTMLElement && found.contains(focused)) focused.focus({ preventScroll: true }); // moving blurs
  return found;
}

/** @param {Node} node */
function keyOf(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/** @param {Node} old @param {Node} fresh */
function adopt(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  update(old, ...fresh.childNodes);
}
