// Notices that stand above every page.

import { h, region } from "./dom.js";

export const banners = h("div.banners");
const regions = new Map();

/**
 * Show the banner `name`, or take it away if `draw` gives nothing.
 * @param {string} name
 * @param {unknown} key It is redrawn only when this changes, so that it is read out only once.
 * @param {() => unknown} draw
 */
export function showBanner(name, key, draw) {
  if (!regions.has(name)) regions.set(name, region(banners.appendChild(h("div"))));
  regions.get(name)(key, draw);
}
