// Lists that come a page at a time.

import { api } from "./api.js";

const LARGEST_PAGE = 1000;

/**
 * @template T
 * @typedef {(cursor: any) => Promise<{items: T[], next_cursor: unknown}>} FetchPage
 */

/**
 * @template T
 * @param {FetchPage<T>} fetchPage
 * @param {number} pages
 */
export async function firstPages(fetchPage, pages) {
  const items = [];
  let [cursor, left] = [/** @type {unknown} */ (undefined), pages];
  do {
    const page = await fetchPage(cursor);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && --left);
  return { items, hasMore: Boolean(cursor) };
}

/** @template T @param {FetchPage<T>} fetchPage */
export const allPages = async (fetchPage) => (await firstPages(fetchPage, Infinity)).items;

/** All that a route of the review service lists. @param {string} path @param {object} [query] @returns {Promise<any[]>} */
export const wholeList = (path, query) =>
  allPages((cursor) => api("GET", path, { query: { ...query, cursor, limit: LARGEST_PAGE } }));
