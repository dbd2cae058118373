// The small parts that every page uses.

import { nameOf, names } from "../data/names.js";
import { excerpt, visible } from "../payload/visible.js";
import { h, newId, render } from "./dom.js";
import { useListener, useRedraw, useState } from "./hooks.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 5000;
const LONGEST_NAME = 60;

/**
 * @param {unknown} label
 * @param {((event: any) => unknown) | undefined} onclick
 * @param {{kind?: string, symbol?: string, shortcut?: string} & Record<string, unknown>} [options]
 */
export const button = (label, onclick, { kind = "plain", symbol, shortcut, ...rest } = {}) =>
  h(
    `button.button.${kind}`,
    { type: "button", onclick, "aria-keyshortcuts": shortcut, "data-key": shortcut, ...rest },
    symbol && icon(symbol),
    label,
    shortcut && h("kbd", { "aria-hidden": "true", "data-letter": shortcut.toUpperCase() }),
  );

/** @param {string} label @param {string} symbol @param {(event: any) => unknown} onclick */
export const iconButton = (label, symbol, onclick) =>
  button(null, onclick, { kind: "quiet", symbol, "aria-label": label, title: label });

/** @param {string} tone @param {string | null} symbol @param {unknown} words */
export const badge = (tone, symbol, words) =>
  h(`span.badge.${tone}`, null, symbol && icon(symbol), words);

/** @param {string} tone @param {unknown[]} content */
export const notice = (tone, ...content) =>
  h(`div.notice.${tone}`, { role: "alert" }, icon("warning"), h("div", null, content));

/** @param {Error} error */
export const failure = (error) => notice("bad", visible(error.message));

/** @param {string[]} nothing Its symbol, title and words. */
export const empty = ([symbol, title, words]) =>
  h("div.empty", null, icon(symbol), h("h2", null, title), h("p", null, words));

/** @param {string} title @param {unknown} content @param {unknown} [extra] What stands beside the title. */
export const section = (title, content, extra) =>
  h("section.section", null, h("header", null, h("h3", null, title), extra), content);

/** @param {string} title @param {unknown} content */
export const captioned = (title, content) =>
  h("div.stack.captioned", null, h("p.muted", null, title), content);

/** @param {string} name @param {unknown[]} value */
export const fact = (name, ...value) => h("div", null, h("dt", null, name), h("dd", null, value));

/** Its content is drawn, and so fetched, only while it is open. @param {{title: unknown, content: unknown}} props */
export function Fold({ title, content }) {
  const [isOpen, setOpen] = useState(false);
  return h(
    "details.fold",
    { ontoggle: (event) => setOpen(event.target.open) },
    h("summary", null, title),
    isOpen && content,
  );
}

/** @param {string} name */
export function avatar(name) {
  const shade = [...name].reduce((sum, letter) => sum + Number(letter.codePointAt(0)), 0) % 5;
  const initial = name.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase() ?? "?";
  return h(`span.avatar.shade-${shade}`, { "aria-hidden": "true", "data-initial": initial });
}

/** @param {{id: string, given?: string | null, hasAvatar?: boolean}} props */
export function Person({ id, given, hasAvatar }) {
  const [name, redraw] = [given ?? nameOf(id), useRedraw()];
  useListener(names, "change", () => !name && nameOf(id) && redraw());
  const named = name && name !== id && [excerpt(name, LONGEST_NAME), " "];
  return [
    hasAvatar && avatar(name || id),
    named ? h("span", null, named, h("small.muted.user-id", null, visible(id))) : visible(id),
  ];
}

/** People can often choose their own name, so their id is always beside it. @param {{user_id: string, name?: string | null}} user */
export const person = ({ user_id: id, name }) => h(Person, { id, given: name });

let toastTimer = 0;

/** @param {unknown[]} words */
export function toast(...words) {
  const toasts = document.querySelector("#toasts");
  render(h("div.toast", { key: newId() }, words), toasts);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(render, TOAST_MILLISECONDS, null, toasts);
}
