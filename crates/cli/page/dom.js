// Building and updating elements. Strings only ever become text or attribute values.

/** @import { Content } from "./types.d.ts" */
/** @typedef {Record<string, string | number | boolean | undefined | Record<string, string>>} Attributes */

/** Characters that are invisible, or that reorder the text around them. */
const ACTIVE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/**
 * `text` with its active characters spelled out.
 * @param {string} text
 * @returns {string}
 */
export function inert(text) {
  return text.replace(ACTIVE, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content} content
 * @returns {E}
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    // The content security policy allows styles only through the object model.
    if (typeof value === "object") Object.assign(element.style, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, inert(String(value)));
  }
  if (Array.isArray(content)) for (const part of content) fill(element, {}, part);
  else if (content) element.append(typeof content === "string" ? inert(content) : content);
  return element;
}

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 * @returns {HTMLElement}
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 * @returns {SVGElement}
 */
export function svg(tag, attributes = {}, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * @param {Node} node
 * @returns {string}
 */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * Gives `old` the children of `next`. It keeps the nodes that it can, and with them the focus, the
 * selection, what is typed and how far things are scrolled.
 * @param {Element} old
 * @param {Element} next
 * @returns {void}
 */
export function update(old, next) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of old.childNodes) {
    const key = identity(node);
    spare.set(key, [...(spare.get(key) ?? []), node]);
  }
  const children = [...next.childNodes].map((node) => reuse(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  children.forEach((node, place) => {
    if (old.childNodes[place] !== node) old.insertBefore(node, old.childNodes[place] ?? null);
  });
}

/**
 * @param {ChildNode | undefined} old
 * @param {ChildNode} next
 * @returns {ChildNode}
 */
function reuse(old, next) {
  if (!old) return next;
  if ((old instanceof HTMLElement || old instanceof SVGElement) && next instanceof Element) {
    for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
      const value = next.getAttribute(name);
      // The reader decides which details are open.
      if (value === old.getAttribute(name) || (name === "open" && value === null)) continue;
      if (value === null) old.removeAttribute(name);
      else if (name === "style") old.style.cssText = value;
      else old.setAttribute(name, value);
    }
    update(old, next);
  } else if (old.nodeValue !== next.nodeValue) {
    old.nodeValue = next.nodeValue;
  }
  return old;
}
