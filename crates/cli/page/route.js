// All that the page shows follows from the URL's fragment, such as `#/primaries?operator=example`.

/** @import { ObjectRef } from "./types.d.ts" */
/** @typedef {Record<string, string | undefined>} Parameters */

/** @returns {{ page: string, parameters: Parameters }} */
export function current() {
  const [, page = "", query] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} page
 * @param {Parameters} parameters
 * @returns {string}
 */
export function to(page, parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, value);
  return query.size ? `#/${page}?${query}` : `#/${page}`;
}

/**
 * This page, with some parameters changed.
 * @param {Parameters} changes
 * @returns {string}
 */
export function here(changes) {
  const { page, parameters } = current();
  return to(page, { ...parameters, ...changes });
}

/**
 * An object's page. It also serves as the object's identity.
 * @param {Partial<ObjectRef>} object
 * @returns {string}
 */
export function toObject({ cluster, group, resource, namespace, name }) {
  return to("object", { cluster, group, resource, namespace, name });
}

/**
 * What the page is about, as against how it is filtered or paged.
 * @returns {string}
 */
export function subject() {
  const { page, parameters } = current();
  return page === "object" ? toObject(parameters) : to(page, { operator: parameters.operator });
}
