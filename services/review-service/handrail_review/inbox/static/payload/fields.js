// A JSON value as readable fields.

import { count, fill, h } from "../base/dom.js";
import { Digits, isContainer, pretty, stringify } from "./json.js";
import { excerpt, keyName, longText } from "./visible.js";

const ENTRIES_AT_ONCE = 100;
// Past this many rows, nested values start folded, so that no payload can freeze the page.
const ROWS_AT_ONCE = 400;
const DEEPEST_INDENT = 4;
const SUMMARY_FIELDS = 4;

const aside = (words) => h("span.aside", null, words);

export function fields(value, budget = { rows: ROWS_AT_ONCE }, depth = 0) {
  if (value instanceof Digits) return h("span.number", null, value.text);
  if (value === null) return aside("none");
  if (typeof value === "boolean") return h("span.flag", null, value ? "Yes" : "No");
  if (value === "") return aside("empty text");
  if (typeof value === "string") return longText(value);
  const entries = [...value.entries()];
  if (!entries.length) return aside(Array.isArray(value) ? "empty list" : "no fields");
  if (depth > DEEPEST_INDENT) return rawJson(value);

  const list = h("dl.fields");
  const more = h("button.more", { type: "button", onclick: () => show({ rows: ROWS_AT_ONCE }) });
  const whole = h("div.group", null, list, more);
  function show(allowed) {
    const from = list.children.length;
    for (const [key, item] of entries.slice(from, from + ENTRIES_AT_ONCE)) {
      if (allowed.rows-- <= 0) break;
      const row = isContainer(item) && (item.size ?? item.length) ? "div.nested" : "div";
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

export const card = (value) => h(isContainer(value) ? "div.card" : "div.card.padded", null, fields(value));

/** One line for a list. */
export function summary(value) {
  const brief = (item) => {
    if (isContainer(item)) return count(item.size ?? item.length, item instanceof Map ? "field" : "item");
    return excerpt(typeof item === "string" ? item : stringify(item), 60);
  };
  if (!(value instanceof Map)) return brief(value);
  const first = [...value].slice(0, SUMMARY_FIELDS);
  return [
    first.map(([key, item]) => h("span.pair", null, excerpt(key.replaceAll("_", " "), 30), " ", h("b", null, brief(item)), " ")),
    value.size > first.length && `and ${value.size - first.length} more`,
  ];
}
