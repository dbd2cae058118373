// A JSON value as readable fields.

import { count, fill, h } from "../base/dom.js";
import { Digits, isContainer, pretty } from "./json.js";
import { excerpt, keyName, longText } from "./visible.js";

const ENTRIES_AT_ONCE = 100;
// Past this many rows, nested values start folded, so that no payload can freeze the page.
const ROWS_AT_ONCE = 400;
const DEEPEST_INDENT = 4;
const SUMMARY_FIELDS = 4;
const SHORT_LIST = 12;

export const aside = (words) => h("span.aside", null, words);

const isShortList = (value) =>
  Array.isArray(value) && value.length <= SHORT_LIST && !value.some(isContainer);
export const yesOrNo = (flag) => (flag ? "Yes" : "No");

export function fields(value, budget = { rows: ROWS_AT_ONCE }, depth = 0) {
  if (value instanceof Digits) return h("span.number", null, value.text);
  if (value === null) return aside("none");
  if (typeof value === "boolean") return h("span.flag", null, yesOrNo(value));
  if (value === "") return aside("empty text");
  if (typeof value === "string") return longText(value);
  const entries = [...value.entries()];
  if (!entries.length) return aside(Array.isArray(value) ? "empty list" : "no fields");
  if (isShortList(value))
    return h(
      "ul.values",
      null,
      value.map((item) => h("li", null, fields(item))),
    );
  if (depth > DEEPEST_INDENT) return rawJson(value);

  const list = h("dl.fields");
  const more = h("button.more", { type: "button", onclick: () => show({ rows: ROWS_AT_ONCE }) });
  const whole = h("div.group", null, list, more);
  function show(allowed) {
    const from = list.children.length;
    for (const [key, item] of entries.slice(from, from + ENTRIES_AT_ONCE)) {
      if (allowed.rows-- <= 0) break;
      const row = isContainer(item) && item.size !== 0 && !isShortList(item) ? "div.nested" : "div";
      const shown = fields(item, allowed, depth + 1);
      list.append(h(row, null, h("dt", null, keyName(key)), h("dd", null, shown)));
    }
    const left = entries.length - list.children.length;
    const noun = Array.isArray(value) ? "more item" : "more field";
    if (left) fill(more, `${count(left, noun)} not shown. Show more`);
    else more.remove();
  }
  show(budget);
  return whole;
}

export const rawJson = (value) =>
  h("pre.json", null, longText(pretty(value), { characters: 20_000, lines: 400 }));

export function card(value, rows = ROWS_AT_ONCE) {
  const shown = fields(value, { rows });
  return h(shown.matches(".group") ? "div.card" : "div.card.padded", null, shown);
}

/** One line for a list. */
export function summary(value) {
  const brief = (item) => {
    if (isShortList(item) && item.length)
      return item.map((each, index) => [index > 0 && ", ", brief(each)]);
    if (isContainer(item))
      return count(item.size ?? item.length, item instanceof Map ? "field" : "item");
    return excerpt(typeof item === "boolean" ? yesOrNo(item) : String(item ?? "none"), 60);
  };
  if (!(value instanceof Map)) return brief(value);
  const first = [...value].slice(0, SUMMARY_FIELDS);
  return [
    first.map(([key, item]) =>
      h(
        "span.pair",
        null,
        excerpt(key.replaceAll("_", " "), 30),
        " ",
        h("b", null, brief(item)),
        " ",
      ),
    ),
    value.size > first.length && `and ${value.size - first.length} more`,
  ];
}
