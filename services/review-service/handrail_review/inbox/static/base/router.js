// Addresses within the inbox.

import { h } from "./dom.js";

export const settings = JSON.parse(document.body.dataset.settings);
export const router = new EventTarget();

/** Browsers read these two as steps in a path, however they are escaped. */
export const isDots = (id) => id === "." || id === "..";

export const reviewPath = (id) => `/reviews/${isDots(id) ? "?id=" : ""}${encodeURIComponent(id)}`;

/** Run ids belong to their owners, so a run's address names both. */
export const runPath = ({ graph_exec_id: id, user_id }) =>
  `/runs?${new URLSearchParams({ id, user_id })}`;

export const runKey = ({ graph_exec_id: id, user_id }) => JSON.stringify([user_id, id]);

export const addressQuery = () => Object.fromEntries(new URLSearchParams(location.search));

/** Keep a page's filters in its address, so that a reload or a link brings them back. */
export function setAddressQuery(query) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  history.replaceState(history.state, "", location.pathname + (search && `?${search}`));
}

export function place() {
  const path = location.pathname.slice(settings.prefix.length) || "/";
  if (path === "/runs") {
    const { id, user_id } = addressQuery();
    return { page: path, id: id && user_id ? runKey({ graph_exec_id: id, user_id }) : null };
  }
  if (!path.startsWith("/reviews/")) return { page: path, id: null };
  let id = path.slice("/reviews/".length);
  try {
    id = decodeURIComponent(id) || new URLSearchParams(location.search).get("id");
  } catch {
    // A damaged link then names a review that is not found.
  }
  return { page: history.state?.page ?? "/", id };
}

export function go(path, { page, replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"]({ page }, "", settings.prefix + path);
  router.dispatchEvent(new Event("change"));
}

export function link(selector, path, { page, ...properties }, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(path, { page });
  }
  return h(selector, { href: settings.prefix + path, onclick, ...properties }, children);
}
