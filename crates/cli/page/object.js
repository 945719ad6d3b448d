// One object: what it last did, what it depends on, and its earlier runs.

import { ask, orRefusal, Refusal } from "./api.js";
import { cascade } from "./cascade.js";
import { h } from "./dom.js";
import { dependencies } from "./graph.js";
import { card, facts, note, partial } from "./parts.js";
import { RANGES, timeline } from "./timeline.js";
import * as say from "./words.js";

/** @import { Parameters } from "./route.js" */
/** @import { Content, Explanation, View } from "./types.d.ts" */

/**
 * @param {Parameters} parameters
 * @returns {Promise<View>}
 */
export async function objectPage(parameters) {
  const { cluster, group, resource = "", namespace, name = "" } = parameters;
  const object = { cluster, group, resource, namespace, name };
  const range = RANGES.get(parameters.range);
  const since = range && new Date(Date.now() - range);
  const [why, drawing] = await Promise.all([orRefusal(ask("why", object)), orRefusal(ask("graph", object))]);
  // What there is to tell of a Secret is the runs that its changes woke.
  const history = await orRefusal(ask("history", { object, since, cascade: true, woken: why instanceof Refusal }));
  const explanations = why instanceof Refusal ? [] : why.explanations;
  const title = say.objectName(object);
  const content = [
    h("div", { class: "title" }, h("h1", {}, title), namespace && say.faint(`in ${namespace}`)),
    !(why instanceof Refusal) && explanations.map((it) => summary(it, why.now)),
    drawing instanceof Refusal ? card("Dependencies", null, note(drawing.message)) : dependencies(drawing, parameters),
    history instanceof Refusal
      ? card("Timeline", null, note(history.message))
      : h(
          "div",
          { class: "columns" },
          timeline(
            history,
            explanations.flatMap((it) => it.pauses ?? []),
            object,
            parameters,
          ),
          cascade(history, object, parameters.run),
        ),
    partial(
      [drawing instanceof Refusal ? {} : drawing.graph, history, ...explanations].some(
        (it) => "partial" in it && it.partial,
      ),
    ),
  ];
  return { title, content };
}

/**
 * @param {Explanation} explanation
 * @param {string} now
 * @returns {Content}
 */
function summary({ primary, state, replicas, failures, troubles, pauses, heldBy, lastRun, fights }, now) {
  const within = primary.namespace;
  const problems = [
    ...troubles.map(({ reason, message }) => [say.badge("warning", reason), " ", message]),
    ...fights.map(({ object, between }) => {
      const writers = between.map((it) => say.writer(it, within));
      return [
        say.badge("warning", "Fight"),
        " ",
        say.joined(writers, " and "),
        " keep overwriting ",
        say.objectLink(object, within),
      ];
    }),
  ];
  const last = lastRun && [
    say.outcome(lastRun.outcome),
    " ",
    say.ago(lastRun.endedAt, now),
    `, took ${say.span(lastRun.startedAt, lastRun.endedAt)}`,
    lastRun.passed && "; the operator's predicates ignore this primary",
    failures > 1 && `, ${failures} failures in a row`,
  ];
  return h(
    "section",
    { class: "card summary", "aria-label": `Summary for ${primary.operator}`, "data-key": primary.operator },
    facts([
      ["Operator", [say.operatorLink(primary.operator), " ", say.faint(`with ${say.counted(replicas, "replica")}`)]],
      ["Last run", last ?? say.faint("none on record")],
      ["Cause", lastRun && say.cause(lastRun.cause, within)],
      ["Next run", [say.stateBadge(state), " ", say.nextRun(state, now, within)]],
    ]),
    facts([
      ["Paused", pauses?.map((it) => h("div", {}, !it.object && "with the whole operator, ", say.pause(it, now)))],
      ["Terminating", heldBy && (heldBy.length ? `held by ${heldBy.join(", ")}` : "no finalizer holds it")],
      ["Trouble", problems.length > 0 && problems.map((it) => h("div", {}, it))],
      ["Error", lastRun && say.errorOf(lastRun)],
    ]),
  );
}
