/** JSON that survives the trip. `JSON.parse` rounds integers, and `JSON.stringify` loses values. */

import { InvalidData } from "./errors.js";

// The service has its own, lower limit. This one stops a cycle.
const MAX_DEPTH = 200;
// From here on a number is written with an exponent, so nobody takes it for an exact integer.
const SMALLEST_WITH_EXPONENT = 1e21;
// Strings are matched an escape at a time, since matching a long one whole overflows the stack.
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.e+-]*/gi;

/** As `JSON.parse`, but an integer that a `number` cannot hold is a `bigint`. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const mark = crypto.randomUUID();
  let inString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    const isLarge = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isLarge ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function parsedOrUndefined(text: string): unknown {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

interface Style {
  maxDepth?: number;
  /** Sorted keys, and numbers as Python writes them, so that both SDKs hash the same text. */
  canonical?: boolean;
  /** The data came from `parse`, so a large `number` was sent as a float and is not a rounded id. */
  wasParsed?: boolean;
}

/** As `JSON.stringify`, but a `bigint` is its digits, and what would be changed is refused. */
export function stringify(root: unknown, style: Style = {}): string {
  const { maxDepth = MAX_DEPTH, canonical, wasParsed } = style;
  const path: (string | number)[] = [];

  function refuse(problem: string): never {
    const where = path.slice(0, 8).join(".").slice(0, 200).toWellFormed();
    throw new InvalidData(where ? `${where}: ${problem}` : problem);
  }

  function writeNumber(value: number): string {
    if (!Number.isFinite(value)) refuse(`JSON may not hold ${value}`);
    const size = Math.abs(value);
    if (size > Number.MAX_SAFE_INTEGER && size < SMALLEST_WITH_EXPONENT) {
      if (wasParsed) return value.toExponential();
      refuse(`${value} is past 2^53, so it may have been rounded. Give a bigint or a string.`);
    }
    if (!canonical) return String(value);
    if (Number.isInteger(value)) return String(BigInt(value));
    return size < 1e-5 ? value.toExponential() : String(value);
  }

  function writeAt(step: string | number, value: unknown): string {
    path.push(step);
    const text = write(value);
    path.pop();
    return text;
  }

  function writeObject(value: object): string {
    if (path.length >= maxDepth) refuse(`JSON is circular, or nested over ${maxDepth} levels`);
    if (Array.isArray(value)) return `[${Array.from(value, (item, at) => writeAt(at, item))}]`;
    // A Map, a Set, an Error or a forgotten Promise would be written as `{}`.
    const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
    if (kind !== "Object") refuse(`JSON may not hold a value of type ${kind}`);
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    if (canonical) entries.sort(([left], [right]) => byCodePoint(left, right));
    return `{${entries.map(([key, item]) => `${write(key)}:${writeAt(key, item)}`)}}`;
  }

  function write(given: unknown): string {
    if (given instanceof Date && Number.isNaN(given.getTime())) refuse("The date is invalid");
    const value = typeof given === "object" && hasToJson(given) ? given.toJSON() : given;
    if (value === null || value === undefined) return "null";
    switch (typeof value) {
      case "string":
        if (!value.isWellFormed()) refuse("JSON text may not hold a lone surrogate");
        return JSON.stringify(value);
      case "number":
        return writeNumber(value);
      case "bigint":
      case "boolean":
        return String(value);
      case "object":
        return writeObject(value);
      default:
        return refuse(`JSON may not hold a ${typeof value}`);
    }
  }

  return write(root);
}

/** Writes back what `parse` has read from a service. */
export const restringify = (value: unknown) => stringify(value, { wasParsed: true });

/** A copy of `value` as plain data, which later changes to it do not reach. */
export function plain(value: unknown, style?: Style): unknown {
  return parse(stringify(value, style));
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

function hasToJson(value: object | null): value is { toJSON(): unknown } {
  return value !== null && "toJSON" in value && typeof value.toJSON === "function";
}

/** JavaScript's own order puts an emoji before U+FFFF. */
function byCodePoint(left: string, right: string): number {
  let at = 0;
  while (at < left.length && left[at] === right[at]) at++;
  return (left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1);
}
