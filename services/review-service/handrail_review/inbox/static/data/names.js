// People's names, asked for in batches as their ids come onto the page.

import { api } from "./api.js";
import { isPassing } from "./http.js";

const GATHER_MILLISECONDS = 50;
const RETRY_MILLISECONDS = 3000;
const AT_ONCE = 200;

/** Fires "change" when names have come. */
export const names = new EventTarget();

/** Null for an id that has none, or has not been answered for yet. @type {Map<string, string | null>} */
const known = new Map();
/** @type {string[]} */
const wanted = [];

/** @param {string[]} ids @returns {Promise<Record<string, string>>} */
export const lookUp = async (ids) => (await api("POST", "/people/names", { body: { ids } })).names;

/** @param {string} id */
function want(id) {
  if (wanted.push(id) === 1) setTimeout(ask, GATHER_MILLISECONDS);
}

async function ask() {
  const ids = wanted.splice(0, AT_ONCE);
  if (wanted.length) setTimeout(ask, GATHER_MILLISECONDS);
  try {
    for (const [id, name] of Object.entries(await lookUp(ids))) known.set(id, name);
    names.dispatchEvent(new Event("change"));
  } catch (error) {
    // An id says all that matters, so a name that cannot be had is not worth an error.
    if (isPassing(error)) setTimeout(() => ids.forEach(want), RETRY_MILLISECONDS);
  }
}

/** @param {string} id */
export function nameOf(id) {
  if (!known.has(id)) {
    known.set(id, null);
    want(id);
  }
  return known.get(id);
}
