// What several pages are made of.

import { h } from "./dom.js";
import { here } from "./route.js";
import { faint, number } from "./words.js";

/** @import { Content } from "./types.d.ts" */

export const PAGE_SIZE = 50;

/**
 * @param {string} title
 * @param {Content} tools What goes beside the title.
 * @param {Content[]} content
 * @returns {HTMLElement}
 */
export function card(title, tools, ...content) {
  const head = h("div", { class: "head" }, h("h2", {}, title), tools);
  return h("section", { class: "card", "aria-label": title, "data-key": title }, head, content);
}

/**
 * A heading that starts with `#` is over numbers.
 * @param {string[]} headings
 * @param {{ key: string, cells: Content[] }[]} rows
 * @returns {HTMLElement}
 */
export function table(headings, rows) {
  const kinds = headings.map((it) => it.startsWith("#") && "number");
  const head = headings.map((it, place) => h("th", { scope: "col", class: kinds[place] }, it.replace("#", "")));
  const body = rows.map(({ key, cells }) => {
    const row = cells.map((cell, place) => h("td", { class: kinds[place] }, cell));
    return h("tr", { "data-key": key, "data-row": "" }, row);
  });
  // The keyboard needs something to focus, in order to scroll it.
  const tabindex = body.some((it) => it.querySelector("a")) ? undefined : 0;
  return h(
    "div",
    { class: "table", tabindex },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/**
 * @param {[string, Content][]} pairs Those without content are left out.
 * @returns {HTMLElement}
 */
export function facts(pairs) {
  const given = pairs.filter(([, content]) => content);
  const rows = given.map(([name, it]) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, it)));
  return h("dl", {}, rows);
}

/**
 * @param {Content} content
 * @returns {HTMLElement}
 */
export function note(content) {
  return h("p", { class: "note" }, content);
}

/**
 * @param {boolean} isPartial
 * @returns {Content}
 */
export function partial(isPartial) {
  return isPartial && note("This leaves out what you may not list.");
}

/**
 * Links that set one parameter, and go back to the start of the whole list.
 * @param {string} label
 * @param {string} parameter
 * @param {Record<string, string>} options Each one's text, and its value.
 * @param {string | undefined} chosen
 * @returns {HTMLElement}
 */
export function choices(label, parameter, options, chosen) {
  const links = Object.entries(options).map(([text, value]) => {
    const href = here({ [parameter]: value, offset: "", box: "" });
    return h("a", { href, "aria-current": value === (chosen ?? "") }, text);
  });
  return h("nav", { class: "choices", "aria-label": label }, links);
}

/**
 * @param {string | undefined} parameter
 * @returns {number}
 */
export function offsetOf(parameter) {
  return /^\d{1,9}$/.test(parameter ?? "") ? Number(parameter) : 0;
}

/**
 * @param {number} offset
 * @param {number} total
 * @returns {Content}
 */
export function pager(offset, total) {
  const last = Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE;
  const steps = {
    First: 0,
    Previous: Math.max(0, offset - PAGE_SIZE),
    Next: Math.min(last, offset + PAGE_SIZE),
    Last: last,
  };
  // One that leads nowhere stays a link, so that it keeps the focus.
  const links = Object.entries(steps).map(([text, start]) =>
    h("a", { href: here({ offset: String(start || "") }), "aria-disabled": start === offset }, text),
  );
  const range = `${number(offset + 1)}–${number(Math.min(total, offset + PAGE_SIZE))} of ${number(total)}`;
  const steppers = total > PAGE_SIZE && h("nav", { class: "choices", "aria-label": "Pages of the list" }, links);
  return total > 0 && h("div", { class: "pager" }, faint(range), steppers);
}
