// People's names, asked for in batches as their ids come onto the page.

import { peopleApi } from "./api.js";

const GATHER_MILLISECONDS = 50;
const AT_ONCE = 200;

/** Fires "change" when names have come. */
export const names = new EventTarget();

/** Null for an id that has none, or has not been answered for yet. @type {Map<string, string | null>} */
const known = new Map();
/** @type {string[]} */
const wanted = [];

/** @param {string[]} ids @returns {Promise<Record<string, string>>} */
export const lookUp = async (ids) => (await peopleApi("POST", "/names", { body: { ids } })).names;

async function ask() {
  const ids = wanted.splice(0, AT_ONCE);
  if (wanted.length) setTimeout(ask, GATHER_MILLISECONDS);
  // An id says all that matters, so a name that cannot be had is not worth an error.
  const found = await lookUp(ids).catch(() => ({}));
  for (const [id, name] of Object.entries(found)) known.set(id, name);
  names.dispatchEvent(new Event("change"));
}

/** @param {string} id */
export function nameOf(id) {
  if (!known.has(id)) {
    known.set(id, null);
    if (wanted.push(id) === 1) setTimeout(ask, GATHER_MILLISECONDS);
  }
  return known.get(id);
}
