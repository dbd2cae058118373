// What the pages for operators share.

import { h } from "../base/dom.js";
import { session } from "../data/session.js";
import { singlePane } from "./cards.js";

/** Making keys, stopping, applying and erasing take an admin whose sign-in may decide. */
export const mayOperate = () => Boolean(session.is_admin && session.may_decide);

/**
 * A page with buttons beside its title.
 * @param {string} title
 * @param {unknown} actions
 * @param {unknown[]} content
 * @returns {HTMLElement}
 */
export function operatorPane(title, actions, ...content) {
  const pane = singlePane(title, content);
  pane.querySelector(".bar").append(h("div.line.push", null, actions));
  return pane;
}

/**
 * A titled part of a page.
 * @param {string} title
 * @param {unknown} content
 * @param {unknown} [extra] What stands beside the title.
 */
export const part = (title, content, extra) =>
  h("section.section.part", null, h("header", null, h("h2", null, title), extra), content);
