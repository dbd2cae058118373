// Addresses within the inbox. An address says which list is shown, how it is filtered, and what
// is open beside it, so that a reload, a link or Back brings all three back.

import { h } from "./dom.js";

/**
 * @typedef {Record<string, string | undefined>} Filters
 * @typedef {{page: string, id: string | null, filters: Filters}} Place
 * @typedef {{graph_exec_id: string, user_id: string}} RunId
 */

export const settings = JSON.parse(document.body.dataset.settings ?? "");

/** Fires "change", and before it "leave" unless only the filters have changed. */
export const router = new EventTarget();

/** Browsers read these two as steps in a path, however they are escaped. @param {string} id */
export const isDots = (id) => id === "." || id === "..";

/** @param {string} path @param {Filters} query Those that are empty are left out. */
export function withQuery(path, query) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return search.size ? `${path}?${search}` : path;
}

/** @param {string} id @param {string} page The list beside it. @param {Filters} [filters] That list's. */
export function reviewPath(id, page = "/", filters = {}) {
  const query = { in: page.slice(1), ...filters };
  return isDots(id)
    ? withQuery("/reviews/", { id, ...query })
    : withQuery(`/reviews/${encodeURIComponent(id)}`, query);
}

/** Run ids belong to their owners, so a run's address names both. @param {RunId} run @param {Filters} [filters] */
export const runPath = ({ graph_exec_id: id, user_id }, filters) =>
  withQuery("/runs", { id, user_id, ...filters });

/** @param {RunId} run */
export const runKey = ({ graph_exec_id: id, user_id }) => JSON.stringify([user_id, id]);

/** A damaged link names something that is not found. @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @returns {Place} */
function read() {
  const path = location.pathname.slice(settings.prefix.length) || "/";
  const { id, in: list, ...filters } = Object.fromEntries(new URLSearchParams(location.search));
  const [, kind, name] = path.match(/^\/(reviews|grants|connections)\/(.*)/) ?? [];
  if (kind && kind !== "reviews") return { page: `/${kind}`, id: decoded(name) || null, filters };
  if (kind)
    return {
      page: list === "history" ? "/history" : "/",
      id: decoded(name) || id || null,
      filters,
    };
  if (path !== "/runs" || !id || !filters.user_id) return { page: path, id: null, filters };
  const { user_id, ...rest } = filters;
  return { page: path, id: runKey({ graph_exec_id: id, user_id }), filters: rest };
}

let current = read();
export const place = () => current;

function arrive() {
  current = read();
  for (const type of ["leave", "change"]) router.dispatchEvent(new Event(type));
}
addEventListener("popstate", arrive);

/** @param {string} path */
export function go(path, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", settings.prefix + path);
  arrive();
}

/** @param {Filters} changes One that is empty is taken away. */
export function setFilters(changes) {
  // Not read back from the address, since a browser may refuse to change that as fast as one types.
  const { id, user_id, in: list } = Object.fromEntries(new URLSearchParams(location.search));
  current = { ...current, filters: { ...current.filters, ...changes } };
  router.dispatchEvent(new Event("change"));
  const open = current.id === null ? {} : { id, in: list, user_id };
  history.replaceState(null, "", withQuery(location.pathname, { ...open, ...current.filters }));
}

/**
 * @param {string} selector
 * @param {string} path
 * @param {import("./dom.js").Properties} properties
 * @param {unknown[]} children
 */
export function link(selector, path, properties, ...children) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(path);
  }
  return h(selector, { href: settings.prefix + path, onclick, ...properties }, children);
}
