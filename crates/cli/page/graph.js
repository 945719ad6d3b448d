// An object's dependencies, as `knockon ui` has laid them out, and as a list.

import { h, svg } from "./dom.js";
import { card, choices, note, offsetOf, PAGE_SIZE, pager, table } from "./parts.js";
import { here, toObject } from "./route.js";
import * as say from "./words.js";

/** @import { Parameters } from "./route.js" */
/** @import { Arrow, Box, Content, Drawing, Edge } from "./types.d.ts" */

/**
 * @param {Drawing} drawing
 * @param {Parameters} parameters
 * @returns {Content}
 */
export function dependencies(drawing, parameters) {
  const { graph, boxes, undrawn } = drawing;
  if (!graph.edges.length) return card("Dependencies", null, note("No run has used it, and it has used nothing else."));
  const legend = h(
    "span",
    { class: "legend faint" },
    h("span", { class: "read" }, "is read by"),
    h("span", { class: "write" }, "wrote"),
    h("span", {}, h("kbd", {}, "←↑↓→"), " move ", h("kbd", {}, "Enter"), " walk"),
  );
  const folded = boxes.find((it) => it.objects.length > 1 && keyOf(it) === parameters.box);
  const view = folded ? "list" : parameters.view;
  return card(
    "Dependencies",
    [view !== "list" && legend, choices("View", "view", { Graph: "", List: "list" }, view)],
    view === "list" ? list(drawing, folded, offsetOf(parameters.offset)) : picture(drawing),
    view !== "list" && undrawn > 0 && note(`The list has ${say.counted(undrawn, "more object")}, further away.`),
    graph.truncated && note(`This stops at ${graph.edges.length} dependencies. \`knockon impact\` lists every reader.`),
  );
}

/**
 * @param {Box} box
 * @returns {string}
 */
function keyOf(box) {
  return toObject(box.objects[0] ?? {});
}

/**
 * @param {Drawing} drawing
 * @returns {HTMLElement}
 */
function picture(drawing) {
  const [width, height] = drawing.size;
  const heads = ["read", "write"].map((id) => {
    const shape = {
      id,
      class: id,
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    };
    return svg("marker", shape, svg("path", { d: "M0 0 8 4 0 8z" }));
  });
  const canvas = h(
    "div",
    { class: "canvas", style: { width: `${width}px`, height: `${height}px` } },
    svg("svg", { width, height, "aria-hidden": true }, heads, drawing.arrows.map(line)),
    drawing.boxes.map((box, place) => node(drawing, box, place)),
  );
  return h("div", { class: "graph", role: "group", "aria-label": "Graph", tabindex: -1, "data-key": "graph" }, canvas);
}

/**
 * @param {Arrow} arrow
 * @returns {SVGElement}
 */
function line({ points, isWrite }) {
  const curves = points.map(([x, y], place) => {
    const [fromX, fromY] = points[place - 1] ?? [];
    if (fromX === undefined) return `M${x} ${y}`;
    const middle = (fromX + x) / 2;
    return `C${middle} ${fromY} ${middle} ${y} ${x} ${y}`;
  });
  const kind = isWrite ? "write" : "read";
  return svg("path", { d: curves.join(""), class: `arrow ${kind}`, "marker-end": `url(#${kind})` });
}

/**
 * The first box is the object itself. It is the one stop for Tab, and the arrow keys lead on.
 * @param {Drawing} drawing
 * @param {Box} box
 * @param {number} place
 * @returns {Content}
 */
function node({ boxSize: [width, height], graph, arrows }, box, place) {
  const [first, ...others] = box.objects;
  if (!first) return null;
  const count = box.objects.length;
  const isOneType = others.every((it) => say.typeName(it) === say.typeName(first));
  const elsewhere = first.namespace && first.namespace !== graph.root.namespace;
  const [kind, name] = others.length
    ? [isOneType ? say.typeName(first, count) : "several types", `${say.number(count)} objects`]
    : [say.typeName(first) + (elsewhere ? ` in ${first.namespace}` : ""), first.name];
  const classes = { root: place === 0, primary: box.isPrimary, absent: box.absent, folded: count > 1 };
  const neighbours = arrows.flatMap(({ from, to }) => (from === place ? [to] : to === place ? [from] : []));
  const attributes = {
    href: others.length ? here({ box: keyOf(box), offset: "" }) : keyOf(box),
    class: ["node", ...Object.entries(classes).flatMap(([name, isSet]) => (isSet ? [name] : []))].join(" "),
    style: {
      left: `${box.x - width / 2}px`,
      top: `${box.y - height / 2}px`,
      width: `${width}px`,
      height: `${height}px`,
    },
    title: `${kind}\n${name}`,
    tabindex: place === 0 ? 0 : -1,
    "aria-current": place === 0,
    "data-key": keyOf(box),
    "data-place": place,
    "data-neighbours": neighbours.join(" "),
  };
  return h("a", attributes, h("small", {}, box.absent && "absent ", kind), " ", h("span", {}, name));
}

/**
 * @param {Drawing} drawing
 * @param {Box | undefined} folded The box whose objects to list, or else all.
 * @param {number} wanted
 * @returns {Content}
 */
function list({ graph }, folded, wanted) {
  const members = new Set(folded?.objects.map(toObject));
  const edges = graph.edges.filter((it) => !folded || members.has(toObject(it.from)) || members.has(toObject(it.to)));
  const offset = wanted < edges.length ? wanted : 0;
  const within = graph.root.namespace;
  const rows = edges.slice(offset, offset + PAGE_SIZE).map((edge) => ({
    key: `${edge.from.operator} ${toObject(edge.from)} ${toObject(edge.to)}`,
    cells: [say.objectLink(edge.from, within), edge.from.operator, use(edge), say.objectLink(edge.to, within)],
  }));
  return [table(["Primary", "Operator", "Its last run", "Object"], rows), pager(offset, edges.length)];
}

const READS = {
  Get: "read by name",
  Referrers: "found as a referrer",
  Served: "asked for the type of",
  Everything: "read the whole type of",
};

/**
 * @param {Edge} edge
 * @returns {string}
 */
function use({ query, wrote, absent }) {
  let read;
  if (query?.kind === "List") read = query.selector ? `listed with ${query.selector}` : "listed";
  else if (query?.kind === "Indexed") read = `listed where ${query.path} is "${query.value}"`;
  else if (query) read = absent ? "did not find" : READS[query.kind];
  return [read, wrote?.toLowerCase()].filter(Boolean).join(" and ");
}
