// A request in one line: its amounts first, in words, and without ids that only a program reads.

import { count, h, joined } from "../base/dom.js";
import { inWords, isOpaque } from "../base/names.js";
import { dated } from "../base/time.js";
import { isQuestion } from "../data/reviews.js";
import { FILE_NAMES, WHOLE_PATCH } from "../payload/code.js";
import { isMoment, yesOrNo } from "../payload/fields.js";
import { grouped, isAmountAsText } from "../payload/figures.js";
import { Digits, isContainer } from "../payload/json.js";
import { AMOUNT } from "../payload/schema.js";
import { excerpt } from "../payload/visible.js";

const MOST_FIELDS = 4;
const MOST_ITEMS = 12;
const PATH_CHARACTERS = 28;

const CURRENCY = /^[A-Za-z]{3}$/;
const PATCHED_FILE = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;

/** A long path loses its first folders, and never its file's name. @param {string} path */
function pathEnd(path) {
  if (path.length <= PATH_CHARACTERS) return path;
  const last = Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\"));
  const cut = Math.min(last, path.length - PATH_CHARACTERS);
  return cut > 0 ? `…${path.slice(cut).replace(/^[^/\\]+/, "")}` : path;
}

/** A coding agent's request is known by its files. @param {[string, unknown]} field @returns {[string, unknown]} */
function byFiles([key, value]) {
  if (typeof value !== "string") return [key, value];
  if (FILE_NAMES.includes(key)) return [key, pathEnd(value)];
  const files = WHOLE_PATCH.test(value) ? [...value.matchAll(PATCHED_FILE)] : [];
  return files.length ? ["Patch to", files.map((found) => pathEnd(found[1]))] : [key, value];
}

/** @param {any} value @returns {unknown} */
function brief(value, key = "") {
  if (value instanceof Digits || isAmountAsText(value, key))
    return String(value).length > 60 ? excerpt(String(value), 60) : grouped(String(value), key);
  if (value instanceof Map) return count(value.size, "field");
  if (Array.isArray(value)) {
    const isShort = value.length > 0 && value.length <= MOST_ITEMS && !value.some(isContainer);
    return isShort ? joined(value.map((item) => brief(item))) : count(value.length, "item");
  }
  if (typeof value === "boolean") return yesOrNo(value);
  const text = String(value ?? "none");
  return isMoment(text) ? dated(text) : excerpt(text, 60);
}

/** Lower comes first. @param {[string, unknown]} field */
function rank([key, value]) {
  const isText = typeof value === "string";
  if (AMOUNT.test(key) && (isText || value instanceof Digits)) return 0;
  return value === null || value === "" || (isText && isOpaque(value)) ? 2 : 1;
}

/** @param {string} key @param {any} schema */
function label(key, schema) {
  const title = schema?.get?.("properties")?.get?.(key)?.get?.("title");
  // "Order id A-1042" says no more than "Order A-1042".
  return (typeof title === "string" ? title : inWords(key)).replace(/(?<=.) id$/i, "");
}

/** @param {any} review */
export function summary(review) {
  if (review.erased) return h("i", null, "Its content was erased");
  if (isQuestion(review)) return valueInALine(review.original_payload);
  return valueInALine(review.payload, review.edit_schema);
}

/** @param {unknown} payload @param {unknown} [schema] */
export function valueInALine(payload, schema) {
  if (!(payload instanceof Map)) return brief(payload);
  const fields = [...payload].map(byFiles).sort((a, b) => rank(a) - rank(b));
  const currency = payload.get("currency");
  const hasUnit = typeof currency === "string" && CURRENCY.test(currency) && !rank(fields[0]);
  const rest = fields.filter(([key]) => !hasUnit || key !== "currency");
  const telling = rest.filter((field) => rank(field) < 2);
  const first = (telling.length ? telling : rest).slice(0, MOST_FIELDS);
  const pairs = first.map(([key, value], index) => {
    const unit = hasUnit && index === 0 && ` ${currency}`;
    const shown = h("b", null, brief(value, key), unit);
    return h("span.pair", null, excerpt(label(key, schema), 30), " ", shown, " ");
  });
  return [pairs, rest.length > first.length && `and ${rest.length - first.length} more`];
}
