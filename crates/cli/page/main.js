// Shows the page that the URL names, and keeps it up to date.

import { ask, orRefusal, Refusal, takeToken } from "./api.js";
import { h, inert, update } from "./dom.js";
import { destination } from "./keys.js";
import { objectPage } from "./object.js";
import { operatorsPage } from "./operators.js";
import { note } from "./parts.js";
import { primariesPage } from "./primaries.js";
import { current, here, subject, to, toObject } from "./route.js";
import { learnTypes } from "./words.js";

/** @import { View } from "./types.d.ts" */

const INTERVAL = 2000;
/** After a slow answer, the indexer is left alone for this many times as long. */
const REST_FACTOR = 3;
const TYPES_INTERVAL = 60_000;
const TYPING_DELAY = 150;

/**
 * @template {Element} E
 * @param {string} selector
 * @param {new () => E} type
 * @returns {E}
 */
function element(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

const main = element("main", HTMLElement);
const alert = element("#alert", HTMLElement);
const live = element("#live", HTMLButtonElement);
const theme = element("#theme", HTMLSelectElement);
const finder = element("#find input", HTMLInputElement);

let shownSubject = "";
let latestRequest = 0;
let timer = 0;
let typesLearnedAt = -Infinity;

/** @returns {Promise<View>} */
async function load() {
  if (performance.now() - typesLearnedAt > TYPES_INTERVAL) {
    const cluster = await ask("cluster", {});
    learnTypes(cluster);
    element("#server", HTMLElement).textContent = inert(cluster.server);
    typesLearnedAt = performance.now();
  }
  const { page, parameters } = current();
  if (page === "object") return objectPage(parameters);
  return page === "primaries" ? primariesPage(parameters) : operatorsPage();
}

/** @returns {Promise<void>} */
async function refresh() {
  clearTimeout(timer);
  const [request, started] = [++latestRequest, performance.now()];
  const view = await orRefusal(load()).catch((/** @type {Error} */ error) => error);
  if (request !== latestRequest) return;
  const isLost = view instanceof Error && !(view instanceof Refusal);
  const message = isLost ? inert(view.message) : "";
  if (alert.textContent !== message) alert.textContent = message;
  // What was last known stays, marked as old.
  main.classList.toggle("stale", isLost);
  if (!(view instanceof Error)) show(view);
  else if (!isLost) show({ title: "No answer", content: [h("h1", {}, "No answer"), note(view.message)] });
  else if (subject() !== shownSubject) main.replaceChildren();
  if (live.ariaPressed === "true" && !document.hidden) {
    timer = setTimeout(refresh, Math.max(INTERVAL, REST_FACTOR * (performance.now() - started)));
  }
}

/**
 * @param {View} view
 * @returns {void}
 */
function show({ title, content }) {
  const focused = document.activeElement;
  const [hadFocus, wasWalking] = [main.contains(focused), focused?.matches(".node")];
  const isNew = subject() !== shownSubject;
  const [isFirst, oldGraph] = [!shownSubject, main.querySelector(".graph")];
  shownSubject = subject();
  document.title = `${inert(title)} · Knockon`;
  if (isNew) main.replaceChildren();
  update(main, h("main", {}, content));
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.getAttribute("href") === to(current().page, {}) ? "page" : null;
  }
  for (const input of main.querySelectorAll("input")) if (input !== focused) input.value = input.defaultValue;

  const [graph, root] = [main.querySelector(".graph"), main.querySelector(".root")];
  if (graph && graph !== oldGraph && root instanceof HTMLElement) {
    const left = root.offsetLeft - (graph.clientWidth - root.offsetWidth) / 2;
    graph.scrollTo(left, root.offsetTop - (graph.clientHeight - root.offsetHeight) / 2);
  }
  if (isNew) scrollTo(0, 0);
  if (isNew ? !isFirst : hadFocus && !main.contains(document.activeElement)) {
    const next = focused?.isConnected && !isNew ? focused : wasWalking && (root ?? main.querySelector("td a"));
    (next instanceof HTMLElement ? next : main).focus({ preventScroll: true });
  }
}

/**
 * Opens the object that `text` names, or else searches the primaries for it.
 * @param {string} text
 * @returns {Promise<void>}
 */
async function find(text) {
  const object = text.includes("/") ? await ask("find", { text }).catch(() => undefined) : undefined;
  location.hash = object ? toObject(object) : to("primaries", { search: text });
  finder.value = "";
}

element("#find", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  find(finder.value.trim());
});

main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.dataset.parameter)) return;
  history.replaceState(null, "", here({ [target.dataset.parameter]: target.value, offset: "" }));
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_DELAY);
});

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || !(target instanceof HTMLElement)) return;
  const next = key === "/" && !target.matches("input") ? finder : destination(target, key);
  if (next === undefined) return;
  event.preventDefault();
  next?.focus();
});

element("#skip", HTMLButtonElement).addEventListener("click", () => main.focus());

live.addEventListener("click", () => {
  live.ariaPressed = String(live.ariaPressed !== "true");
  if (live.ariaPressed === "true") refresh();
  else clearTimeout(timer);
});

theme.value = localStorage.getItem("theme") ?? "";
document.documentElement.dataset.theme = theme.value;
theme.addEventListener("change", () => {
  localStorage.setItem("theme", theme.value);
  document.documentElement.dataset.theme = theme.value;
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && live.ariaPressed === "true") refresh();
});

addEventListener("hashchange", () => {
  takeToken();
  refresh();
});

takeToken();
refresh();
