// Questions to `knockon ui`, which passes them on with the user's kubeconfig.

/** @import { Answers } from "./types.d.ts" */

/** An answer that says no. */
export class Refusal extends Error {}

/**
 * Moves the secret from the link into storage, which unlike a cookie no other port can read.
 * @returns {void}
 */
export function takeToken() {
  const token = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", "#/");
  }
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} question
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, question) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json" },
    body: JSON.stringify(question),
  }).catch(() => {
    throw new Error("knockon ui does not answer; is it still running?");
  });
  if (response.ok) return response.json();
  const message = await response.text();
  throw response.status === 422 ? new Refusal(message) : new Error(message);
}

/**
 * For a question that may be refused without spoiling the rest of the page.
 * @template T
 * @param {Promise<T>} answer
 * @returns {Promise<T | Refusal>}
 */
export function orRefusal(answer) {
  return answer.catch((error) => (error instanceof Refusal ? error : Promise.reject(error)));
}
