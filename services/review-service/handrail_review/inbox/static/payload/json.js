// JSON that loses nothing. JSON.parse rounds large integers and reorders keys such as "2" and
// "1", so here a number keeps its digits and an object is a Map.

import { escapeHidden } from "./hidden.js";

const MAX_DEPTH = 250;
const SPACE = /[ \t\r\n]*/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const QUOTE_OR_ESCAPE = /"|\\./gs;
const WORDS = [
  ["true", true],
  ["false", false],
  ["null", null],
];

export class Digits {
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }

  /** The same for every spelling of one number: 40, 40.0 and 4e1. */
  get canonical() {
    const [, sign, whole, fraction = "", power = 0] = this.text.match(
      /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i,
    );
    const digits = (whole + fraction).replace(/^0+/, "");
    let end = digits.length;
    while (digits[end - 1] === "0") end--;
    const exponent = Number(power) - fraction.length + digits.length - end;
    return end ? `${sign}${digits.slice(0, end)}e${exponent}` : "0";
  }

  /** The service keeps integers whole, and other numbers as doubles. */
  get isKeptExactly() {
    if (/^-?\d+$/.test(this.text)) return true;
    const double = Number(this.text);
    return Number.isFinite(double) && new Digits(String(double)).canonical === this.canonical;
  }
}

/** With `typed`, also refuse what the service would silently change. */
export function parse(text, { typed = false } = {}) {
  let at = 0;

  function fail(problem) {
    throw new SyntaxError(`Line ${text.slice(0, at).split("\n").length}: ${problem}`);
  }

  function peek() {
    SPACE.lastIndex = at;
    SPACE.test(text);
    return text[(at = SPACE.lastIndex)];
  }

  const take = (character) => peek() === character && ++at;

  function string() {
    if (peek() !== '"') fail("expected a name in double quotes");
    QUOTE_OR_ESCAPE.lastIndex = at + 1;
    let found;
    do found = QUOTE_OR_ESCAPE.exec(text) ?? fail("a closing quote is missing");
    while (found[0] !== '"');
    try {
      const value = JSON.parse(text.slice(at, found.index + 1));
      at = found.index + 1;
      return value;
    } catch {
      return fail("a closing quote is missing, or a backslash is misplaced");
    }
  }

  function each(closer, read) {
    if (take(closer)) return;
    do read();
    while (take(","));
    if (!take(closer)) fail(`expected a comma or ${closer}`);
  }

  function value(depth) {
    if (depth > MAX_DEPTH) fail("this is nested too deeply");
    if (peek() === '"') return string();
    if (take("[")) {
      const items = [];
      each("]", () => items.push(value(depth + 1)));
      return items;
    }
    if (take("{")) {
      const members = new Map();
      each("}", () => {
        const key = string();
        if (typed && members.has(key)) fail(`"${key}" appears twice`);
        if (!take(":")) fail("expected a colon");
        members.set(key, value(depth + 1));
      });
      return members;
    }
    for (const [word, meaning] of WORDS) {
      if (text.startsWith(word, at)) {
        at += word.length;
        return meaning;
      }
    }
    NUMBER.lastIndex = at;
    const number = new Digits((NUMBER.exec(text) ?? fail("expected a value"))[0]);
    if (typed && !number.isKeptExactly) fail(`${number} has more digits than can be kept`);
    at += number.text.length;
    return number;
  }

  const result = value(0);
  if (peek() !== undefined) fail("unexpected text after the end");
  return result;
}

/** Also takes plain objects. Invisible characters are written as escapes. */
export function stringify(value, indent = "", margin = "") {
  if (typeof value === "string") return escapeHidden(JSON.stringify(value));
  if (value === null || typeof value !== "object" || value instanceof Digits) return String(value);
  const inner = margin + indent;
  const write = (item) => stringify(item, indent, inner);
  const member = ([key, item]) => `${write(key)}:${indent && " "}${write(item)}`;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const parts = Array.isArray(value) ? value.map(write) : entries(value).map(member);
  if (!indent || !parts.length) return open + parts.join(",") + close;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${margin}${close}`;
}

const entries = (object) =>
  (object instanceof Map ? [...object] : Object.entries(object)).filter(([, v]) => v !== undefined);

export const pretty = (value) => stringify(value, "  ");

export const isContainer = (value) => value instanceof Map || Array.isArray(value);

/** Ordinary objects and numbers, but for users' data under the keys in `exact`. */
export function plain(value, exact) {
  if (value instanceof Digits) return Number(value.text);
  if (Array.isArray(value)) return value.map((item) => plain(item, exact));
  if (!(value instanceof Map)) return value;
  return Object.fromEntries([...value].map(([k, v]) => [k, exact.has(k) ? v : plain(v, exact)]));
}
