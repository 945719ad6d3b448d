// The arrow keys, in lists and in the graph.

/** @type {Record<string, [number, number]>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Where an arrow key leads from `focused`. `null` if it leads nowhere, and `undefined` if the key
 * is the browser's to handle.
 * @param {HTMLElement} focused
 * @param {string} key
 * @returns {HTMLElement | null | undefined}
 */
export function destination(focused, key) {
  const direction = DIRECTIONS[key];
  if (!direction || !focused.matches("a")) return undefined;
  if (focused.matches(".node")) return nearestNode(focused, direction);
  const row = focused.closest("[data-row]");
  if (!row || direction[0]) return undefined;
  return (direction[1] > 0 ? row.nextElementSibling : row.previousElementSibling)?.querySelector("a");
}

/**
 * Up and down stay in the column. Left and right follow an arrow if there is one.
 * @param {HTMLElement} from
 * @param {[number, number]} direction
 * @returns {HTMLElement | null}
 */
function nearestNode(from, [right, down]) {
  const neighbours = from.dataset.neighbours?.split(" ") ?? [];
  const candidates = [...(from.parentElement?.querySelectorAll("a") ?? [])].flatMap((node) => {
    const [x, y] = [node.offsetLeft - from.offsetLeft, node.offsetTop - from.offsetTop];
    const isAhead = right ? x * right > 0 : x === 0 && y * down > 0;
    const isApart = right !== 0 && !neighbours.includes(node.dataset.place ?? "");
    return isAhead ? [{ node, rank: Number(isApart), across: Math.abs(x), along: Math.abs(y) }] : [];
  });
  candidates.sort((a, b) => a.across - b.across || a.rank - b.rank || a.along - b.along);
  return candidates[0]?.node ?? null;
}
