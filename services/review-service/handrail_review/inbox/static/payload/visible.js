// Showing text that an attacker may have written.

import { count, h } from "../base/dom.js";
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
const PLAIN_NAME = /^[a-z][a-z0-9]*(_[a-z0-9]+)*$/;

const spaceMark = (name) => h("mark.hidden-character.space", null, name);

function mark({ character, name }) {
  if (name) return spaceMark(name);
  const code = `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return h("mark.hidden-character", { title: `An invisible character, ${code}` }, code);
}

function marked(text) {
  const parts = [];
  let from = 0;
  for (const found of hiddenIn(text)) {
    parts.push(text.slice(from, found.index), mark(found));
    from = found.index + found.character.length;
  }
  return [...parts, text.slice(from)];
}

/** All of `text`, with invisible characters named, isolated from the words around it. */
export const visible = (text) => h("bdi", { dir: "ltr" }, marked(text));

/** For places that cannot hold elements. */
export const spelledOut = (text) => visible(text).textContent;

/** `text` up to `end`, not cutting a character in two. */
const upTo = (text, end) => text.slice(0, /[\ud800-\udbff]/.test(text[end - 1]) ? end + 1 : end);

/** The start of a text, for a list; an ellipsis shows that there is more. */
export function excerpt(text, most) {
  const start = upTo(text, most);
  return visible(start.length < text.length ? `${start}…` : text);
}

/** Text of any length. What is not shown yet is counted on a button that shows it. */
export function longText(text, { characters = FIRST_CHARACTERS, lines = FIRST_LINES } = {}) {
  const first = upTo(text, characters).split("\n", lines).join("\n");
  const shown = visible(first);
  let end = first.length;
  const label = () => `${count(text.length - end, "more character")} not shown. Show more`;
  function onclick() {
    const next = upTo(text, end + MORE_CHARACTERS).slice(end);
    shown.append(h("span", null, marked(next)));
    end += next.length;
    if (end < text.length) more.textContent = label();
    else more.remove();
  }
  const more = end < text.length && h("button.more", { type: "button", onclick }, label());
  // Space at either end is as invisible as any of the others.
  const edge = (character) => SPACES.has(character) && spaceMark(SPACES.get(character));
  const selector = text.length > SHORT ? "span.text.long" : "span.text";
  return h(selector, null, edge(text[0]), shown, text.length > 1 && edge(text.at(-1)), more);
}

/** A text of nothing but space, by name. */
export const spaces = (text) =>
  [...text.matchAll(/\r\n|(.)\1*/gs)].map(([run, character]) => {
    if (!SPACES.has(character)) return character ? visible(run) : spaceMark("CR, line break");
    return spaceMark(run.length > 1 ? count(run.length, SPACES.get(character)) : SPACES.get(run));
  });

/** `order_id` reads "Order id". Other keys are shown as they are, so that no two look alike. */
export function keyName(key, title) {
  if (title) return h("span", { title: spelledOut(key.slice(0, 200)) }, excerpt(title, 80));
  if (typeof key === "number") return `Item ${key + 1}`;
  if (key.length > 80 || !PLAIN_NAME.test(key)) {
    return h("code", null, key ? longText(key, { characters: 200, lines: 2 }) : '""');
  }
  return key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
}
