// What the statistics hold, and their figures in words.

import { withQuery } from "../base/router.js";
import { reviewApi } from "../data/api.js";
import { allPages } from "../data/pages.js";

/**
 * @import { Filters } from "../base/router.js"
 * @typedef {object} Group The reviews of one day, policy, agent, tool or reviewer.
 * @property {string | null} key
 * @property {string | null} name
 * @property {number} count
 * @property {number} waiting
 * @property {number} approved
 * @property {number} rejected
 * @property {{expired: number, cancelled: number}} resolutions
 * @property {number | null} edited_share
 * @property {number | null} median_wait
 * @property {number | null} p95_wait
 * @typedef {{name: string, words: string, filters: Filters, of: (group: Group) => number}} Ending
 */

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const NOTHING = "–";

/** @param {Group} group */
const lapsed = ({ resolutions }) => resolutions.expired + resolutions.cancelled;

/** How reviews stand. They add up to a group's `count`. @type {Ending[]} */
export const ENDINGS = [
  {
    name: "approved",
    words: "Approved",
    filters: { status: "APPROVED" },
    of: (group) => group.approved,
  },
  {
    name: "rejected",
    words: "Rejected",
    filters: { status: "REJECTED", lapsed: "false" },
    of: (group) => group.rejected - lapsed(group),
  },
  { name: "lapsed", words: "Expired or withdrawn", filters: { lapsed: "true" }, of: lapsed },
  {
    name: "waiting",
    words: "Waiting",
    filters: { status: "WAITING" },
    of: (group) => group.waiting,
  },
];

/** @param {string} by @param {Filters} filters @param {object} [paging] */
export const statsPage = (by, filters, paging) =>
  reviewApi("GET", "/stats", { query: { ...filters, ...paging, by, tz: TIME_ZONE } });

/** @param {Filters} filters @returns {Promise<{total: Group, days: Group[]}>} */
export async function statsByDay(filters) {
  const first = await statsPage("day", filters);
  const days = await allPages(async (cursor) =>
    cursor ? statsPage("day", filters, { cursor }) : first,
  );
  return { total: first.total, days };
}

/** The history, with the reviews that pass all of these filters. @param {Filters[]} filters */
export const reviewsPath = (...filters) => withQuery("/history", Object.assign({}, ...filters));

/** It never rounds a few to none, or most to all. @param {number | null} share */
export function percent(share) {
  if (share === null) return NOTHING;
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** Such as "45 s", "12 min" or "3 h 20 min". @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return NOTHING;
  if (seconds < 1) return "<1 s";
  /** @type {(whole: number, per: number, large: string, small: string) => string} */
  const pair = (whole, per, large, small) =>
    `${Math.floor(whole / per)} ${large}${whole % per ? ` ${whole % per} ${small}` : ""}`;
  const [wholeSeconds, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
  if (wholeSeconds < 60) return `${wholeSeconds} s`;
  if (minutes < 10) return pair(wholeSeconds, 60, "min", "s");
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return pair(minutes, 60, "h", "min");
  return pair(Math.round(minutes / 60), 24, "d", "h");
}
