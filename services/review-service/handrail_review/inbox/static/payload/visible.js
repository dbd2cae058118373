// Showing text that an attacker may have written.

import { classes, count, h } from "../base/dom.js";
import { useState } from "../base/hooks.js";
import { inWords, PLAIN_NAME } from "../base/names.js";
import { hiddenIn } from "./hidden.js";

const FIRST_CHARACTERS = 1500;
const SHORT = 60;
const FIRST_LINES = 24;
const MORE_CHARACTERS = 50_000;
const SPACES = new Map([
  [" ", "space"],
  ["\t", "tab"],
  ["\n", "line break"],
]);
// In a shell, this space ends the command that the backslash seems to continue.
const SPACE_AFTER_BACKSLASH = /(?<=\\)([ \t]+)(?=\n)/;

/** @typedef {{character: string, name?: string}} Hidden */

/** @param {string | undefined} name */
const spaceMark = (name) => h("mark.hidden-character.space", null, name);

/** @param {Hidden} hidden */
const nameOf = ({ character, name }) =>
  name ?? `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

/** @param {Hidden} hidden */
const mark = (hidden) =>
  hidden.name
    ? spaceMark(hidden.name)
    : h(
        "mark.hidden-character",
        { title: `An invisible character, ${nameOf(hidden)}` },
        nameOf(hidden),
      );

/** @param {string} text @param {(hidden: Hidden) => unknown} show */
function withHidden(text, show) {
  const parts = [];
  let from = 0;
  for (const found of hiddenIn(text)) {
    parts.push(text.slice(from, found.index), show(found));
    from = found.index + found.character.length;
  }
  return [...parts, text.slice(from)];
}

/** All of `text`, with invisible characters named, isolated from the words around it. @param {string} text @returns {import("../base/dom.js").View} */
export const visible = (text) =>
  h(
    "bdi",
    { dir: "ltr" },
    text
      .split(SPACE_AFTER_BACKSLASH)
      .flatMap((part, index) => (index % 2 ? spaces(part) : withHidden(part, mark))),
  );

/** For places that cannot hold elements. @param {string} text */
export const spelledOut = (text) => withHidden(text, nameOf).join("");

/** `text` up to `end`, not cutting a character in two. @param {string} text @param {number} end */
const upTo = (text, end) => text.slice(0, /[\ud800-\udbff]/.test(text[end - 1]) ? end + 1 : end);

/** The start of a text, for a list; an ellipsis shows that there is more. @param {string} text @param {number} most */
export function excerpt(text, most) {
  const start = upTo(text, most);
  return visible(start.length < text.length ? `${start}…` : text);
}

/** @param {{text: string, characters: number, lines: number}} props */
function LongText({ text, characters, lines }) {
  const [more, setMore] = useState(0);
  const first = upTo(text, characters).split("\n", lines).join("\n");
  const shown = more ? upTo(text, first.length + more) : first;
  const left = text.length - shown.length;
  const onclick = () => setMore(more + MORE_CHARACTERS);
  // Space at either end is as invisible as any of the others.
  const edge = (character = "") => SPACES.has(character) && spaceMark(SPACES.get(character));
  return h(
    "span.text",
    { class: classes({ long: text.length > SHORT }) },
    edge(text[0]),
    visible(shown),
    text.length > 1 && edge(text.at(-1)),
    left > 0 &&
      h(
        "button.more",
        { type: "button", onclick },
        `${count(left, "more character")} not shown. Show more`,
      ),
  );
}

/** Text of any length. What is not shown yet is counted on a button that shows it. @param {string} text */
export const longText = (text, { characters = FIRST_CHARACTERS, lines = FIRST_LINES } = {}) =>
  h(LongText, { text, characters, lines });

/** A text of nothing but space, by name. @param {string} text */
export const spaces = (text) =>
  [...text.matchAll(/\r\n|(.)\1*/gs)].map(([run, character]) => {
    const name = SPACES.get(character);
    if (!name) return character ? visible(run) : spaceMark("CR, line break");
    return spaceMark(run.length > 1 ? count(run.length, name) : name);
  });

/** `order_id` reads "Order id". Other keys are shown as they are, so that no two look alike. @param {string | number} key @param {string} [title] */
export function keyName(key, title) {
  if (typeof key === "number") return `Item ${key + 1}`;
  if (title) return h("span", { title: spelledOut(key.slice(0, 200)) }, excerpt(title, 80));
  if (key.length <= 80 && PLAIN_NAME.test(key)) return inWords(key);
  return h("code", null, key ? longText(key, { characters: 200, lines: 2 }) : '""');
}
