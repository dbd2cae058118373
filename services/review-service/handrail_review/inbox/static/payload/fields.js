// A JSON value as readable fields.

import { count, fill, h } from "../base/dom.js";
import { dated } from "../base/time.js";
import { codeField, describesCommand, fileName, isCode, isReplacement } from "./code.js";
import { Digits, isContainer, pretty } from "./json.js";
import { Shape } from "./schema.js";
import { keyName, longText } from "./visible.js";

const ENTRIES_AT_ONCE = 100;
// Past this many rows, nested values start folded, so that no payload can freeze the page.
const ROWS_AT_ONCE = 400;
const DEEPEST_INDENT = 4;
const SHORT_LIST = 12;
const MOMENT = /^\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]{0,13}(Z|[+-]\d\d:\d\d)$/;

export const aside = (words) => h("span.aside", null, words);

const isShortList = (value) =>
  Array.isArray(value) && value.length <= SHORT_LIST && !value.some(isContainer);
export const yesOrNo = (flag) => (flag ? "Yes" : "No");

function row(parent, key, item, budget, depth, shape) {
  const name = keyName(key, shape.titleOf(key));
  const isObject = parent instanceof Map;
  if (isObject && isCode(parent, key) && (item || isReplacement(parent))) {
    const code = codeField(parent, key, budget);
    const term = h("dt", null, code.name ?? name, code.size && h("small", null, code.size));
    return h("div.nested.source", null, term, h("dd", null, code.shown));
  }
  const path = fileName(key, item);
  const shown = path ?? fields(item, budget, depth + 1, shape.at(key));
  const isClaim = isObject && describesCommand(parent, key);
  return h(
    isContainer(item) && item.size !== 0 && !isShortList(item) ? "div.nested" : "div",
    null,
    h("dt", null, name),
    h(
      path ? "dd.path" : "dd",
      null,
      shown,
      isClaim && h("p.hint", null, "The agent’s own words, not checked"),
    ),
  );
}

export function fields(value, budget = { rows: ROWS_AT_ONCE }, depth = 0, shape = new Shape()) {
  if (value instanceof Digits) return h("span.number", null, value.text);
  if (value === null) return aside("none");
  if (typeof value === "boolean") return h("span.flag", null, yesOrNo(value));
  if (value === "") return aside("empty text");
  if (typeof value === "string" && MOMENT.test(value) && Date.parse(value))
    return h("span.moment", null, dated(value), " ", h("small.muted", null, value));
  if (typeof value === "string") return longText(value);
  const isPair = value instanceof Map && isReplacement(value);
  const entries = [...value.entries()].filter(([key]) => !isPair || key !== "old_string");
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
      list.append(row(value, key, item, allowed, depth, shape));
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

export function card(value, rows = ROWS_AT_ONCE, schema = undefined) {
  const shown = fields(value, { rows }, 0, new Shape(schema));
  return h(shown.matches(".group") ? "div.card" : "div.card.padded", null, shown);
}
