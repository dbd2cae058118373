// The small parts that every page uses.

import { visible } from "../payload/visible.js";
import { fill, h, newId } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 5000;
const TYPING_MILLISECONDS = 200;

export function button(label, onclick, { kind = "plain", symbol, key, ...rest } = {}) {
  return h(
    `button.button.${kind}`,
    { type: "button", onclick, "aria-keyshortcuts": key, "data-key": key, ...rest },
    symbol && icon(symbol),
    label,
    key && h("kbd", { "aria-hidden": "true", "data-letter": key.toUpperCase() }),
  );
}

export const iconButton = (label, symbol, onclick) =>
  button(null, onclick, { kind: "quiet", symbol, "aria-label": label, title: label });

export const badge = (tone, symbol, ...words) =>
  h(`span.badge.${tone}`, null, symbol && icon(symbol), words);

export const notice = (tone, ...content) =>
  h(`div.notice.${tone}`, { role: "alert" }, icon("warning"), h("div", null, content));

export const failure = (error) => notice("bad", visible(error.message));

export const empty = (symbol, title, words) =>
  h("div.empty", null, icon(symbol), h("h2", null, title), h("p", null, words));

export const section = (title, content, extra) =>
  h("section.section", null, h("header", null, h("h3", null, title), extra), content);

export function avatar(name) {
  const shade = [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 5;
  const initial = name.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase() ?? "?";
  return h(`span.avatar.shade-${shade}`, { "aria-hidden": "true", "data-initial": initial });
}

/** People can often choose their own name, so their id is always beside it. */
export const person = ({ user_id: id, name }) =>
  name && name !== id ? [visible(name), " ", h("small.muted", null, visible(id))] : visible(id);

export function labelled(label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div.labelled",
    null,
    h("label", { for: control.id }, label),
    control,
    hint && h("p.hint", { id: `${control.id}-hint` }, hint),
  );
}

/** Buttons of which one is pressed. `choose` may return false to refuse a change. */
export function switcher(label, options, chosen, choose) {
  const press = (value) => {
    for (const each of buttons) each.setAttribute("aria-pressed", String(each.value === value));
  };
  const buttons = Object.entries(options).map(([value, words]) =>
    h(
      "button",
      { type: "button", value, onclick: () => choose(value) !== false && press(value) },
      words,
    ),
  );
  press(chosen);
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

export function searchBox(label, search) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "data-key": "/",
    maxlength: 200,
    oninput: () => search(input.value.trim()),
  });
  return h("div.search", null, icon("search"), input);
}

/** `act`, put off until the typing pauses. */
export function afterTyping(act) {
  let timer;
  return (typed) => {
    clearTimeout(timer);
    timer = setTimeout(act, TYPING_MILLISECONDS, typed);
  };
}

export function toast(...words) {
  const message = h("div.toast", null, words);
  fill(document.querySelector("#toasts"), message);
  setTimeout(() => message.remove(), TOAST_MILLISECONDS);
}
