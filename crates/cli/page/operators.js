// The first page: every operator, and what is wrong.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { card, note, partial, table } from "./parts.js";
import { to, toObject } from "./route.js";
import * as say from "./words.js";

/** @import { Content, Operator, Status, View } from "./types.d.ts" */

/** @returns {Promise<View>} */
export async function operatorsPage() {
  const status = await ask("status", {});
  const headings = [
    "Operator",
    "Health",
    "Reconciles",
    "#Replicas",
    "#Inputs",
    "#Primaries",
    "#Running",
    "#Backlog",
    "#Failing",
  ];
  const list = status.operators.length ? table(headings, status.operators.map(row)) : note("No operators found.");
  return {
    title: "Operators",
    content: [
      h("h1", {}, "Operators"),
      tiles(status),
      card("Health", null, list),
      trouble(status),
      partial(status.partial),
    ],
  };
}

/**
 * @param {Operator} operator
 * @returns {Content}
 */
export function health({ ready, declaration, troubles, pauses, replicas }) {
  if (!ready) return say.badge("bad", declaration?.reason ?? "NotReady");
  if (pauses?.some((it) => !it.object)) return say.badge("held", "Paused");
  if (troubles[0]) return say.badge("warning", troubles[0].reason);
  return replicas ? say.badge("good", "Healthy") : say.badge("warning", "No replica");
}

/**
 * @param {Operator} operator
 * @returns {{ key: string, cells: Content[] }}
 */
function row(operator) {
  const inputs = operator.declaration?.inputs;
  /** @type {(count: number, only: string) => Content} */
  const amount = (count, only) => {
    const href = to("primaries", { operator: operator.name, only });
    return count ? h("a", { href, class: only === "Failing" && "alarming" }, say.number(count)) : say.faint("0");
  };
  const cells = [
    say.operatorLink(operator.name),
    health(operator),
    operator.primaryType ? say.typeName(operator.primaryType, 2) : say.faint("none"),
    h("span", { class: !operator.replicas && "alarming" }, say.number(operator.replicas)),
    inputs && `${inputs.filter((it) => it.state === "Synced").length}/${inputs.length}`,
    say.number(operator.primaries),
    amount(operator.running, "Running"),
    amount(operator.backlog, "Due"),
    amount(operator.failing, "Failing"),
  ];
  return { key: operator.name, cells };
}

/**
 * @param {Status} status
 * @param {string} [operator] The one that `status` is about.
 * @returns {HTMLElement}
 */
export function tiles({ operators }, operator) {
  /** @type {(label: string, field: "primaries" | "running" | "backlog" | "failing", only: string) => Content} */
  const tile = (label, field, only) => {
    const count = operators.reduce((sum, it) => sum + it[field], 0);
    const figure = h("b", { class: field === "failing" && count > 0 && "alarming" }, say.number(count));
    return h("a", { href: to("primaries", { operator, only }) }, h("span", {}, label), " ", figure);
  };
  const healthy = operators.filter((it) => it.ready && it.replicas > 0 && !it.troubles.length).length;
  const [label, figure] = operator
    ? ["Replicas", say.number(operators[0]?.replicas ?? 0)]
    : ["Healthy", `${healthy} of ${operators.length}`];
  return h(
    "div",
    { class: "tiles", "data-key": "tiles" },
    h("div", {}, h("span", {}, label), " ", h("b", {}, figure)),
    tile("Primaries", "primaries", ""),
    tile("Running", "running", "Running"),
    tile("Backlog", "backlog", "Due"),
    tile("Failing", "failing", "Failing"),
  );
}

/**
 * @param {Status} status
 * @returns {Content}
 */
export function trouble({ operators, fights, now }) {
  const troubles = operators.flatMap(({ name, troubles }) =>
    troubles.map(({ reason, message, first, primaries }) => {
      const who = first ? [say.objectLink(first), primaries > 1 && ` and ${say.number(primaries - 1)} more`] : "all";
      return { key: `${name} ${reason}`, cells: [say.operatorLink(name), say.badge("warning", reason), who, message] };
    }),
  );
  const failures = operators.flatMap(({ name, failures }) =>
    failures.slice(0, 10).map(({ object, count, state, error }) => ({
      key: `${name} ${toObject(object)}`,
      cells: [
        say.objectLink(object),
        say.number(count),
        say.nextRun(state, now, object.namespace),
        say.errorText(error),
      ],
    })),
  );
  const paused = operators.flatMap(({ name, pauses = [] }) =>
    pauses.map((it) => ({
      key: `${name} ${toObject(it.object ?? {})}`,
      cells: [say.operatorLink(name), it.object ? say.objectLink(it.object) : "all", say.pause(it, now)],
    })),
  );
  const fought = fights.map(({ object, between }) => {
    const writers = between.map((it) => say.writer(it, object.namespace));
    return { key: toObject(object), cells: [say.objectLink(object), say.joined(writers, " and ")] };
  });
  return [
    paused.length > 0 && card("Pauses", null, table(["Operator", "Primaries", "Paused"], paused)),
    troubles.length > 0 && card("Trouble", null, table(["Operator", "Reason", "Primaries", "Meaning"], troubles)),
    failures.length > 0 && card("First failures", null, table(["Primary", "#In a row", "Next run", "Error"], failures)),
    fought.length > 0 && card("Fights", null, table(["Fought over", "By"], fought)),
  ];
}
