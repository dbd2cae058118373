// Numbers as people type them: 1,200.50, 40,5, 1 200 and 1.200,50.

import { Digits } from "../payload/json.js";

const POINTS = [".", ","];
const SPACERS = /[\s'’]/g;

/** What was typed could be either of two numbers. */
class Ambiguous extends Error {
  /** @param {string} typed @param {string[]} readings */
  constructor(typed, readings) {
    super(`${typed} can be read in two ways. Which do you mean?`);
    this.readings = readings;
  }
}

/** `text` in JSON's spelling, if it is a number with this point. @param {string} text @param {string} point */
function reading(text, point) {
  const [whole, fraction = "", ...more] = text.split(point);
  // Thousands, or India's lakhs, with one separator throughout.
  const isGrouped = /^[1-9]\d{0,2}([., ])(\d{3}\1)*\d{3}$|^[1-9]\d?,(\d\d,)+\d{3}$/.test(whole);
  if (more.length || !/^\d*$/.test(fraction) || !(isGrouped || /^\d*$/.test(whole))) return [];
  if (!whole && !fraction) return [];
  const digits = whole.replace(/\D/g, "").replace(/^0+/, "") || "0";
  return [fraction ? `${digits}.${fraction}` : digits];
}

/**
 * The number in JSON's spelling. Throws `Ambiguous`, or an error that says what to type.
 * @param {string} typed
 * @param {boolean} [isWhole]
 */
export function readNumber(typed, isWhole = false) {
  const text = typed.trim();
  if (!isWhole && /^-?(0|[1-9]\d*)(\.\d+)?e[+-]?\d+$/i.test(text)) return text;
  const sign = /^[-−–]/.test(text) ? "-" : "";
  const bare = text.replace(/^[-−–+]\s?/, "").replace(SPACERS, " ");
  const all = [...new Set(POINTS.flatMap((point) => reading(bare, point)))];
  if (!all.length) throw new Error("Enter a number such as 1200 or 12.50, without a unit.");
  const found = all
    .map((each) => sign + (isWhole ? each.replace(/\.0+$/, "") : each))
    .filter((each) => !isWhole || !each.includes("."));
  if (!found.length) throw new Error("Enter a whole number.");
  if (found.length > 1) throw new Ambiguous(text, found);
  return found[0];
}

/** A reading that cannot be taken for the other: 1.200 as 1.2. @param {string} number */
export const plainly = (number) => (number.includes(".") ? number.replace(/\.?0+$/, "") : number);

/** @param {string} number */
export function exactly(number) {
  const digits = new Digits(number);
  if (!digits.isKeptExactly) throw new Error("This has more digits than can be kept.");
  return digits;
}
