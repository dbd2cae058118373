// A JSON value as readable fields.

import { classes, h } from "../base/dom.js";
import { useMemo } from "../base/hooks.js";
import { dated } from "../base/time.js";
import {
  codeField,
  describesCommand,
  fileName,
  isCode,
  isReplacement,
  LINES_AT_ONCE,
} from "./code.js";
import { grouped, isAmountAsText } from "./figures.js";
import { Digits, isContainer, pretty } from "./json.js";
import { paged } from "./paged.js";
import { Shape } from "./schema.js";
import { roomNeeded, shareOf } from "./shares.js";
import { keyName, longText } from "./visible.js";

/** @import { Room } from "./shares.js" */

const ENTRIES_AT_ONCE = 100;
// Past this many rows, nested values start folded, so that no payload can freeze the page.
const ROWS_AT_ONCE = 400;
// An object that is shown at all has this many fields shown, and a long item counts as this many.
const FEW_ROWS = 20;
const ROOM_OF_A_LATER_ENTRY = { rows: 2 * FEW_ROWS, lines: 100 };
const JSON_AT_ONCE = { characters: 20_000, lines: 400 };
const DEEPEST_INDENT = 4;
const SHORT_LIST = 12;
const MOMENT = /^\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]{0,13}(Z|[+-]\d\d:\d\d)$/;

export const aside = (/** @type {string} */ words) => h("span.aside", null, words);
export const yesOrNo = (/** @type {boolean} */ flag) => (flag ? "Yes" : "No");

/** @param {unknown} value */
export const isMoment = (value) =>
  typeof value === "string" && MOMENT.test(value) && Boolean(Date.parse(value));

/** Whether a value is shown as rows of its own. @param {any} value */
const isGroup = (value) =>
  value instanceof Map
    ? value.size > 0
    : Array.isArray(value) && (value.length > SHORT_LIST || value.some(isContainer));

/** @param {any} parent @param {[any, any]} entry @param {Room} room @param {number} depth @param {any} shape */
function entryRow(parent, [key, item], room, depth, shape) {
  const name = keyName(key, shape.titleOf(key));
  const isObject = parent instanceof Map;
  if (isObject && isCode(parent, key) && (item || isReplacement(parent))) {
    const code = codeField(parent, key, room.lines);
    const term = h("dt", null, code.name ?? name, code.size && h("small", null, code.size));
    return h("div.nested.source", { key }, term, h("dd", null, code.shown));
  }
  const path = fileName(key, item);
  const isClaim = isObject && describesCommand(parent, key);
  return h(
    "div",
    { key, class: classes({ nested: isGroup(item) }) },
    h("dt", null, name),
    h(
      "dd",
      { class: classes({ path }) },
      path ?? fields(item, room, depth + 1, shape.at(key)),
      isClaim && h("p.hint", null, "The agent’s own words, not checked"),
    ),
  );
}

/** How many of a list's items have room. Each is shown whole, unless it is long itself. @param {unknown[]} items @param {number} rows */
function itemsThatFit(items, rows) {
  let [fitting, left] = [0, rows];
  for (const item of items.slice(0, ENTRIES_AT_ONCE)) {
    const needed = roomNeeded(item).rows;
    left -= 1 + (needed > ROWS_AT_ONCE / 4 ? FEW_ROWS : needed);
    if (left < 0) break;
    fitting++;
  }
  return fitting || (rows > 0 ? 1 : 0);
}

/** @param {number} rows @param {number} depth */
const fieldsThatFit = (rows, depth) =>
  rows > 0 ? Math.max(rows, depth ? FEW_ROWS : ENTRIES_AT_ONCE) : 0;

/** @param {Map<string, unknown> | unknown[]} value @param {Room} room @param {number} depth @param {any} shape */
function group(value, { rows, lines }, depth, shape) {
  const isList = Array.isArray(value);
  const isPair = !isList && isReplacement(value);
  /** @type {[any, unknown][]} */
  const items = [...value.entries()].filter(([key]) => !isPair || key !== "old_string");
  const first = isList ? itemsThatFit(value, rows) : fieldsThatFit(rows, depth);
  const page = items.slice(0, first);
  // Of an object's texts, only code takes lines.
  const parts = page.filter(([key, item]) => isContainer(item) || (!isList && isCode(value, key)));
  const share = shareOf(
    parts.map(([, item]) => item),
    { rows: rows - page.length, lines },
  );
  return h(
    "div.group",
    null,
    paged({
      items,
      first,
      size: ENTRIES_AT_ONCE,
      noun: isList ? "item" : "field",
      textOf: ([key, item]) => [isList ? keyName(key) : key, item],
      wrap: (drawn) => h("dl.fields", null, drawn),
      draw: (entry, isOfFirstPage) =>
        entryRow(value, entry, isOfFirstPage ? share : ROOM_OF_A_LATER_ENTRY, depth, shape),
    }),
  );
}

/** @param {any} value @param {Room} room @param {number} depth @param {any} shape @returns {unknown} */
export function fields(value, room, depth, shape) {
  if (value instanceof Digits) return h("span.number", null, grouped(value.text, shape.key));
  if (value === null) return aside("none");
  if (typeof value === "boolean") return h("span.flag", null, yesOrNo(value));
  if (value === "") return aside("empty text");
  if (isAmountAsText(value, shape.key)) return h("span.text", null, grouped(value, shape.key));
  if (isMoment(value))
    return h("span.moment", null, dated(value), " ", h("small.muted", null, value));
  if (typeof value === "string") return longText(value);
  if (isGroup(value))
    return depth > DEEPEST_INDENT ? rawJson(value) : group(value, room, depth, shape);
  if (!value.length) return aside(Array.isArray(value) ? "empty list" : "no fields");
  return h(
    "ul.values",
    null,
    value.map((/** @type {unknown} */ item) => h("li", null, fields(item, room, depth, shape))),
  );
}

/** Long JSON is cut member by member, so that each of an object's fields is still there. @param {unknown} whole */
export function rawJson(whole) {
  let rows = ROWS_AT_ONCE;
  /** @param {unknown} value @returns {unknown} */
  function draw(value, name = "", comma = "") {
    const text = name + pretty(value) + comma;
    const isLong =
      text.length > JSON_AT_ONCE.characters || text.split("\n").length > JSON_AT_ONCE.lines;
    if (!isLong || !(value instanceof Map) || value.size > rows)
      return longText(text, JSON_AT_ONCE);
    // Each level is written out once more, so depth has its price too.
    rows -= Math.max(value.size, FEW_ROWS);
    const members = [...value].map(([key, item], index) =>
      h("span.member", null, draw(item, `${pretty(key)}: `, index < value.size - 1 ? "," : "")),
    );
    return [longText(`${name}{`), members, `}${comma}`];
  }
  return h("pre.json", null, draw(whole));
}

/** @param {{value: unknown, schema: unknown, rows: number}} props */
const Card = ({ value, schema, rows }) =>
  useMemo(
    () =>
      h(
        isGroup(value) ? "div.card" : "div.card.padded",
        null,
        fields(value, { rows, lines: LINES_AT_ONCE }, 0, new Shape(schema)),
      ),
    [value, schema, rows],
  );

/** @param {unknown} value @param {unknown} [schema] */
export const card = (value, schema, rows = ROWS_AT_ONCE) => h(Card, { value, schema, rows });
