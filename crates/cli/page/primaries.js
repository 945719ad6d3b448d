// The primaries of one operator or of all. The indexer searches them, and sends one page.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { health, tiles, trouble } from "./operators.js";
import { card, choices, note, offsetOf, PAGE_SIZE, pager, partial, table } from "./parts.js";
import { toObject } from "./route.js";
import * as say from "./words.js";

/** @import { Parameters } from "./route.js" */
/** @import { Content, Input, Listed, View } from "./types.d.ts" */

const FILTERS = { All: "", Failing: "Failing", Running: "Running", Backlog: "Due" };

/**
 * @param {Parameters} parameters
 * @returns {Promise<View>}
 */
export async function primariesPage({ operator, search, only, offset }) {
  const [list, status] = await Promise.all([
    ask("primaries", { operator, search, only, offset: offsetOf(offset), limit: PAGE_SIZE }),
    operator ? ask("status", { operator }) : undefined,
  ]);
  const own = status?.operators[0];
  const filter = h("input", {
    type: "search",
    "data-parameter": "search",
    value: search,
    placeholder: "Filter by name or namespace",
    "aria-label": "Filter by name or namespace",
  });
  const rows = list.primaries.map((it) => row(it, list.now));
  const title = operator ?? "Primaries";
  const content = [
    h("div", { class: "title" }, h("h1", {}, title), own && health(own)),
    status && [tiles(status, operator), trouble(status)],
    card(
      "Primaries",
      [filter, choices("Which primaries", "only", FILTERS, only), pager(list.offset, list.total)],
      rows.length
        ? table(["Primary", "Namespace", "Operator", "State", "Last run"], rows)
        : note("No primary matches."),
    ),
    own?.declaration && card("Inputs", null, table(["Type", "Version", "State"], own.declaration.inputs.map(input))),
    partial(list.partial),
  ];
  return { title, content };
}

/**
 * @param {Listed} listed
 * @param {string} now
 * @returns {{ key: string, cells: Content[] }}
 */
function row({ primary, state, failures, lastRun }, now) {
  const last = lastRun
    ? [
        say.outcome(lastRun.outcome),
        " ",
        say.faint([say.ago(lastRun.endedAt, now), failures > 1 && `, ${failures} in a row`]),
      ]
    : say.faint("none");
  return {
    key: `${primary.operator} ${toObject(primary)}`,
    cells: [
      say.objectLink(primary, primary.namespace),
      primary.namespace,
      primary.operator,
      say.stateBadge(state),
      last,
    ],
  };
}

/**
 * @param {Input} input
 * @returns {{ key: string, cells: Content[] }}
 */
function input(input) {
  const isHarmless = input.state === "NotServed" || input.state === "Pending";
  const state = say.badge(input.state === "Synced" ? "good" : isHarmless ? "quiet" : "bad", input.state);
  return { key: toObject(input), cells: [say.typeName(input, 2), input.version, [state, " ", input.message]] };
}
