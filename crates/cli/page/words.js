// Names, times and causes, in the words of the commands.

import { h } from "./dom.js";
import { to, toObject } from "./route.js";

/** @import { Cause, Cluster, Content, ObjectRef, Outcome, Pause, Run, State, Type, Writer } from "./types.d.ts" */

/** @type {Map<string, [string, string]>} */
let types = new Map();

/**
 * @param {Cluster} cluster
 * @returns {void}
 */
export function learnTypes(cluster) {
  types = new Map(Object.entries(cluster.types));
}

/**
 * @param {Type} type
 * @param {number} count
 * @returns {string}
 */
export function typeName({ cluster, group, resource }, count = 1) {
  const whole = group ? `${resource}.${group}` : resource;
  return (types.get(whole)?.[count === 1 ? 0 : 1] ?? whole) + (cluster ? `@${cluster}` : "");
}

/**
 * @param {ObjectRef} object
 * @returns {string}
 */
export function objectName(object) {
  return `${typeName(object)}/${object.name}`;
}

/**
 * Names the object's namespace unless it is `within`.
 * @param {ObjectRef} object
 * @param {string} [within]
 * @returns {Content}
 */
export function objectLink(object, within) {
  const elsewhere = object.namespace && object.namespace !== within;
  return [
    h("a", { href: toObject(object), class: "name" }, objectName(object)),
    elsewhere && faint(` in ${object.namespace}`),
  ];
}

/**
 * @param {string} operator
 * @returns {HTMLElement}
 */
export function operatorLink(operator) {
  return h("a", { href: to("primaries", { operator }), class: "name" }, operator);
}

/**
 * @param {Content} content
 * @returns {HTMLElement}
 */
export function faint(content) {
  return h("span", { class: "faint" }, content);
}

/**
 * @param {"good" | "warning" | "bad" | "busy" | "held" | "quiet"} tone
 * @param {string} text
 * @returns {HTMLElement}
 */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {number} count
 * @returns {string}
 */
export function number(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 * @returns {string}
 */
export function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

/** @type {[number, string][]} */
const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "m"],
  [1000, "s"],
];

/**
 * The time from `start` to `end`, in the largest unit of which there are two.
 * @param {string} start
 * @param {string} end
 * @returns {string}
 */
export function span(start, end) {
  const millis = Math.max(0, Date.parse(end) - Date.parse(start));
  const [size, unit] = UNITS.find(([size]) => millis >= 2 * size) ?? [1, "ms"];
  return `${Math.floor(millis / size)}${unit}`;
}

/**
 * @param {string} time
 * @param {string} now
 * @returns {HTMLElement}
 */
export function ago(time, now) {
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, `${span(time, now)} ago`);
}

/**
 * The local time, with the day unless that is today.
 * @param {string} time
 * @param {string} now
 * @returns {string}
 */
export function clock(time, now) {
  const date = new Date(time);
  const hour = date.toLocaleTimeString(undefined, { hourCycle: "h23" });
  if (date.toDateString() === new Date(now).toDateString()) return hour;
  return `${date.toLocaleDateString(undefined, { month: "short", day: "numeric" })} ${hour}`;
}

export const TONES = /** @type {const} */ ({ Succeeded: "good", Conflicted: "warning", Failed: "bad" });

/**
 * @param {Outcome} outcome
 * @returns {HTMLElement}
 */
export function outcome(outcome) {
  return badge(TONES[outcome], outcome);
}

/**
 * @param {string | null | undefined} text
 * @returns {HTMLElement}
 */
export function errorText(text) {
  // A long one scrolls, which takes the focus.
  const tabindex = text && (text.length > 300 || text.includes("\n")) ? 0 : undefined;
  return h("pre", { class: "error", tabindex }, text ?? "Hidden: the run used objects that you may not list.");
}

/**
 * @param {Run} run
 * @returns {Content}
 */
export function errorOf(run) {
  return run.outcome !== "Succeeded" && errorText(run.error);
}

/**
 * @param {Writer} writer
 * @param {string} [within]
 * @returns {Content}
 */
export function writer({ operator, primary }, within) {
  return [operator, primary && [" (", objectLink(primary, within), ")"]];
}

/**
 * @param {Content[]} parts
 * @param {string} separator
 * @returns {Content}
 */
export function joined(parts, separator) {
  return parts.map((part, place) => [place > 0 && separator, part]);
}

const PLAIN_CAUSES = {
  New: "first run",
  Hidden: "a change to something that you may not list",
  Timer: "timer",
  Retry: "retry",
  Lapsed: "the run before never ended",
  Revision: "a new revision of the operator",
};

/**
 * @param {Cause} cause
 * @param {string} [within]
 * @returns {Content}
 */
export function cause(cause, within) {
  switch (cause.kind) {
    case "Changed": {
      const by = cause.writer;
      const isOwn = by?.primary && toObject(by.primary) === toObject(cause.object);
      const author = by ? (isOwn ? by.operator : writer(by, within)) : cause.managers?.join(" or ");
      return [objectLink(cause.object, within), ` ${cause.action.toLowerCase()}`, author && [" by ", author]];
    }
    case "TypeChanged":
      return `a change to ${typeName(cause.type, 2)}`;
    case "Triggered":
      return `triggered by ${cause.by}${cause.reason ? `: ${cause.reason}` : ""}`;
    default:
      return PLAIN_CAUSES[cause.kind];
  }
}

/**
 * Who paused it, when and why.
 * @param {Pause} pause
 * @param {string} now
 * @returns {Content}
 */
export function pause({ by, since, reason }, now) {
  return [`by ${by}`, since && [" ", ago(since, now)], reason && `: ${reason}`];
}

const STATE_TONES = /** @type {const} */ ({
  Idle: "quiet",
  Running: "busy",
  Due: "warning",
  Scheduled: "quiet",
  Blocked: "bad",
  Paused: "held",
  Released: "quiet",
});

/**
 * @param {State} state
 * @returns {HTMLElement}
 */
export function stateBadge(state) {
  return badge(STATE_TONES[state.kind], state.kind);
}

/**
 * What a primary's next run waits for.
 * @param {State} state
 * @param {string} now
 * @param {string} [within]
 * @returns {Content}
 */
export function nextRun(state, now, within) {
  switch (state.kind) {
    case "Idle":
      return "when something that it read changes";
    case "Running":
      return "under way";
    case "Due":
      return ["when a replica is free (", cause(state.cause, within), ")"];
    case "Scheduled":
      return [`in ${span(now, state.at)} (`, cause(state.cause, within), ")"];
    case "Blocked":
      return ["when the operator is ready", state.message && `. ${state.message}`];
    case "Paused":
      return state.cause ? ["as soon as it is resumed (", cause(state.cause, within), ")"] : "not before it is resumed";
    case "Released":
      return "never; it is being deleted, and the operator has let go";
  }
}
