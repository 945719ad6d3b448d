// An object's earlier runs, along a line and as a list.

import { byStart, chosenRun } from "./cascade.js";
import { h } from "./dom.js";
import { card, choices, note } from "./parts.js";
import { here, toObject } from "./route.js";
import * as say from "./words.js";

/** @import { Parameters } from "./route.js" */
/** @import { Content, Entry, History, ObjectRef, Pause } from "./types.d.ts" */

const HOUR = 3_600_000;
/** @type {Map<string | undefined, number>} */
export const RANGES = new Map([
  ["1h", HOUR],
  ["24h", 24 * HOUR],
]);
/** How many runs the list has at once. */
const LISTED = 25;
const WRITES_SHOWN = 5;
/** Into how many steps the line is cut. Runs in one step share a mark. */
const STEPS = 120;
const GRAVITY = ["Succeeded", "Conflicted", "Failed"];

/**
 * @param {History} history
 * @param {Pause[]} pauses Those that hold now.
 * @param {ObjectRef} object
 * @param {Parameters} parameters
 * @returns {Content}
 */
export function timeline(history, pauses, object, { range, run }) {
  const ranges = choices("Range", "range", { Hour: "1h", Day: "24h", All: "" }, range);
  const chosen = chosenRun(history, run);
  const held = pauses.map((it) => pauseItem(it, history.now));
  const gap = !history.recording && note("Runs are not being recorded: history is turned off, or NATS has no room.");
  if (!chosen) {
    const none = note("No run on record has to do with it.");
    return card("Timeline", ranges, held.length > 0 && h("ol", { class: "runs" }, held), gap || none);
  }
  const runs = byStart(history.entries).reverse();
  const start = Math.floor(runs.indexOf(chosen) / LISTED) * LISTED;
  /** @type {(text: string, entry: Entry | undefined) => Content} */
  const step = (text, entry) => h("a", { href: here({ run: (entry ?? chosen).id }), "aria-disabled": !entry }, text);
  const steps = h(
    "div",
    { class: "pager" },
    say.faint(`${start + 1}–${Math.min(runs.length, start + LISTED)} of ${say.counted(runs.length, "run")}`),
    h(
      "nav",
      { class: "choices", "aria-label": "Pages of runs" },
      step("Newer", runs[start - 1]),
      step("Older", runs[start + LISTED]),
    ),
  );
  const items = runs.slice(start, start + LISTED).map((it) => item(it, it === chosen, object, history.now));
  return card(
    "Timeline",
    ranges,
    strip(history, pauses, chosen),
    h("ol", { class: "runs" }, start === 0 && held, items),
    runs.length > LISTED && steps,
    gap,
    history.truncated && note("There were too many runs to give all."),
  );
}

/**
 * The list says all that this does, so it takes no focus.
 * @param {History} history
 * @param {Pause[]} pauses
 * @param {Entry} chosen
 * @returns {HTMLElement}
 */
function strip({ entries, now }, pauses, chosen) {
  const first = byStart(entries)[0]?.startedAt ?? now;
  const [start, length] = [Date.parse(first), Math.max(1, Date.parse(now) - Date.parse(first))];
  /** @type {(time: string) => number} */
  const stepOf = (time) => Math.max(0, Math.min(STEPS, Math.round(((Date.parse(time) - start) / length) * STEPS)));
  const marks = [...Map.groupBy(entries, (it) => stepOf(it.startedAt))].map(([step, runs]) => {
    const worst = runs.reduce((a, b) => (GRAVITY.indexOf(b.outcome) >= GRAVITY.indexOf(a.outcome) ? b : a));
    return h("a", {
      href: here({ run: worst.id }),
      class: `mark ${say.TONES[worst.outcome]}${runs.includes(chosen) ? " chosen" : ""}`,
      style: { left: `${(100 * step) / STEPS}%` },
      title: `${say.clock(worst.startedAt, now)}: ${say.counted(runs.length, "run")}`,
      tabindex: -1,
    });
  });
  const bands = pauses.map(({ since }) => {
    const left = `${(100 * stepOf(since ?? first)) / STEPS}%`;
    return h("span", { class: "band held", style: { left }, title: "Paused" });
  });
  const axis = h("div", { class: "axis faint" }, h("span", {}, say.clock(first, now)), h("span", {}, "now"));
  return h("div", { class: "strip", "aria-hidden": true }, h("div", { class: "track" }, bands, marks), axis);
}

/**
 * @param {Entry} entry
 * @param {boolean} isChosen
 * @param {ObjectRef} object
 * @param {string} now
 * @returns {HTMLElement}
 */
function item(entry, isChosen, object, now) {
  const within = object.namespace;
  const time = h("a", { href: here({ run: entry.id }), title: "Show its cascade" }, say.clock(entry.startedAt, now));
  const isOwn = toObject(entry.primary) === toObject(object);
  const all = [...new Map(entry.writes.map((it) => [`${it.action} ${toObject(it.object)}`, it])).values()];
  const writes = all.slice(0, isChosen ? undefined : WRITES_SHOWN);
  const written = [...Map.groupBy(writes, (it) => it.action)].map(([action, alike]) => {
    const links = alike.map((it) => say.objectLink(it.object, within));
    return [`${action.toLowerCase()} `, say.joined(links, ", ")];
  });
  const more = all.length - writes.length;
  const details = h(
    "div",
    {},
    h(
      "div",
      {},
      say.outcome(entry.outcome),
      " ",
      !isOwn && [say.objectLink(entry.primary, within), " ran: "],
      say.cause(entry.cause, within),
    ),
    h(
      "div",
      { class: "faint" },
      `${entry.primary.operator} took ${say.span(entry.startedAt, entry.endedAt)}, and `,
      written.length ? say.joined(written, "; ") : "wrote nothing",
      more > 0 && ` and ${more} more`,
    ),
    say.errorOf(entry),
    isChosen && entry.traceId && h("div", { class: "faint" }, `Trace ${entry.traceId}`),
  );
  return h("li", { "data-key": entry.id, "data-row": "", "aria-current": isChosen }, time, details);
}

/**
 * @param {Pause} pause
 * @param {string} now
 * @returns {HTMLElement}
 */
function pauseItem(pause, now) {
  const whole = !pause.object && "with the whole operator, ";
  const time = h("span", {}, pause.since && say.clock(pause.since, now));
  return h("li", {}, time, h("div", {}, say.badge("held", "Paused"), " ", whole, say.pause(pause, now)));
}
