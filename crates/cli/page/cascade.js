// The runs that one change set off, each under the run whose write woke it.

import { h } from "./dom.js";
import { card, note } from "./parts.js";
import { toObject } from "./route.js";
import * as say from "./words.js";

/** @import { Content, Entry, History, ObjectRef } from "./types.d.ts" */

const MAX_ROWS = 200;
const MAX_INDENT = 10;

/**
 * @param {Entry[]} entries
 * @returns {Entry[]}
 */
export function byStart(entries) {
  return entries.toSorted((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
}

/**
 * The run with this ID, or else the latest.
 * @param {History} history
 * @param {string | undefined} id
 * @returns {Entry | undefined}
 */
export function chosenRun({ entries }, id) {
  return entries.find((it) => it.id === id) ?? byStart(entries).at(-1);
}

/**
 * All that followed from the change behind `chosen`, depth first.
 * @param {History} history
 * @param {Entry} chosen
 * @returns {{ entry: Entry, depth: number }[]}
 */
function tree({ entries, cascade = [] }, chosen) {
  const all = byStart([...entries, ...cascade]);
  const byId = new Map(all.map((it) => [it.id, it]));
  const woken = Map.groupBy(all, (it) => it.wokenBy?.id);
  // A set is iterated as it grows, and takes no run twice.
  const ancestors = new Set([chosen]);
  for (const { wokenBy } of ancestors) ancestors.add((wokenBy && byId.get(wokenBy.id)) ?? chosen);
  const top = [...ancestors].at(-1) ?? chosen;
  const roots = all.filter((it) => it === top || (top.change && it.change === top.change));
  const pending = roots.map((entry) => ({ entry, depth: 0 })).reverse();
  const rows = [];
  for (let row = pending.pop(); row; row = pending.pop()) {
    rows.push(row);
    const depth = row.depth + 1;
    pending.push(...(woken.get(row.entry.id) ?? []).map((entry) => ({ entry, depth })).reverse());
    woken.delete(row.entry.id);
  }
  return rows;
}

/**
 * @param {History} history
 * @param {ObjectRef} object
 * @param {string | undefined} id
 * @returns {Content}
 */
export function cascade(history, object, id) {
  const chosen = chosenRun(history, id);
  if (!chosen) return card("Cascade", null, note("A run's cascade is what led to it, and what its writes woke."));
  const rows = tree(history, chosen);
  const first = rows[0]?.entry ?? chosen;
  const last = rows.reduce((a, { entry }) => (Date.parse(entry.endedAt) > Date.parse(a.endedAt) ? entry : a), first);
  const start = Date.parse(first.startedAt);
  /** @type {(time: string) => number} */
  const percent = (time) => (100 * (Date.parse(time) - start)) / Math.max(1, Date.parse(last.endedAt) - start);
  const from = Math.max(0, rows.findIndex((it) => it.entry === chosen) - MAX_ROWS / 2);
  const items = rows.slice(from, from + MAX_ROWS).map(({ entry, depth }) => {
    const href = `${toObject(entry.primary)}&run=${encodeURIComponent(entry.id)}`;
    const via = depth > 0 && entry.cause.kind === "Changed" && entry.cause.object;
    const through = via && toObject(via) !== toObject(entry.primary) && `, woken through ${say.objectName(via)}`;
    const label = h(
      "div",
      { class: depth > 0 && "woken", style: { marginLeft: `${Math.min(depth, MAX_INDENT) * 14}px` } },
      h("a", { href, class: "name" }, say.objectName(entry.primary)),
      entry.outcome !== "Succeeded" && [" ", say.outcome(entry.outcome)],
      h(
        "div",
        { class: "faint" },
        entry.primary.operator,
        entry.writes.length > 0 && `, ${say.counted(entry.writes.length, "write")}`,
        through,
      ),
    );
    const bar = h("span", {
      class: `bar ${say.TONES[entry.outcome]}`,
      style: { left: `${percent(entry.startedAt)}%`, width: `${percent(entry.endedAt) - percent(entry.startedAt)}%` },
    });
    const attributes = {
      "data-key": entry.id,
      "data-row": "",
      "aria-level": depth + 1,
      "aria-current": entry === chosen,
    };
    return h(
      "li",
      attributes,
      label,
      h("div", { class: "lane" }, bar),
      say.faint(say.span(entry.startedAt, entry.endedAt)),
    );
  });
  const origin = first.cause.kind === "Changed" ? first.cause.object : object;
  const isWider = toObject(origin) !== toObject(object);
  return card(
    "Cascade",
    say.faint(`${say.counted(rows.length, "run")} in ${say.span(first.startedAt, last.endedAt)}`),
    h(
      "p",
      { class: "origin" },
      say.faint(`${say.clock(first.startedAt, history.now)} `),
      say.cause(first.cause, object.namespace),
    ),
    h("ol", { class: "cascade" }, items),
    rows.length > items.length && note(`This shows the ${items.length} runs around the chosen one.`),
    isWider &&
      note(
        h("a", { href: `${toObject(origin)}&run=${encodeURIComponent(first.id)}` }, "See all that this change woke"),
      ),
  );
}
