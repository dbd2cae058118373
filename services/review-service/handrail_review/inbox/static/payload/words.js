// A text with the words that changed marked, and enough around them to read them by.

import { count, h } from "../base/dom.js";
import { alignWords } from "./align.js";
import { paged } from "./paged.js";
import { longText, spaces, visible } from "./visible.js";

const CONTEXT = 70;
const LONG = 1500;
const PIECES_AT_ONCE = 400;

/** @typedef {{kept: boolean, before: string, after: string}} Piece */

/** Changes with only a space between them read as one. @param {string} before @param {string} after */
export function pieces(before, after) {
  /** @type {Piece[]} */
  const joined = [];
  const found = alignWords(before, after);
  found.forEach((piece, index) => {
    const last = joined.at(-1);
    const isGap = piece.before === " " && index < found.length - 1;
    if (last && !last.kept && (!piece.kept || isGap)) {
      last.before += piece.before;
      last.after += piece.after;
    } else joined.push(piece);
  });
  return joined;
}

/** @param {"del" | "ins"} tag @param {string} text */
function changed(tag, text) {
  if (!text) return null;
  const said = h("span.unseen", null, tag === "del" ? " removed: " : " added: ");
  const shown = text.length > LONG ? longText(text) : text.trim() ? visible(text) : spaces(text);
  return h(tag, null, said, shown);
}

/** @param {string} text @param {boolean} isFirst @param {boolean} isLast */
function context(text, isFirst, isLast) {
  if (text.length < 3 * CONTEXT) return visible(text);
  // Cut between words where there are any, and never within a character.
  const head = isFirst ? "" : (text.match(`^[^]{1,${CONTEXT}}(?=\\s)`)?.[0] ?? "");
  const tail = isLast ? "" : text.slice(-CONTEXT).replace(/^\S*\s|^[\udc00-\udfff]/, "");
  const rest = text.slice(head.length, text.length - tail.length);
  const label = `Show ${count(rest.length, "unchanged character")}`;
  const onclick = () => gap.replaceWith(longText(rest, { characters: 20_000, lines: 400 }));
  const gap = h("button.gap", { type: "button", onclick, "aria-label": label, title: label }, "…");
  return [visible(head), gap, visible(tail)];
}

/** @param {string} before @param {string} after */
export function changedWords(before, after) {
  const all = pieces(before, after);
  const text = h("p.text.words");
  /** @param {Piece} piece @param {number} index */
  const draw = (piece, index) =>
    piece.kept
      ? context(piece.before, index === 0, index === all.length - 1)
      : [changed("del", piece.before), changed("ins", piece.after)];
  return [text, paged(text, all, draw, { noun: "passage", size: PIECES_AT_ONCE })];
}
