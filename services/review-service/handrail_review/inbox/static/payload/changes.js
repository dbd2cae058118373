// Differences, as a reviewer reads them.

import { count, h } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { aside, fields } from "./fields.js";
import { Digits } from "./json.js";
import { keyName } from "./visible.js";

const CHANGES_AT_ONCE = 200;

function side(tag, label, value, other) {
  if (value === undefined) return aside(tag === "del" ? "not set" : "removed");
  // 40 and "40" would look the same.
  const kind = typeof value === "string" && other instanceof Digits && aside(" (as text)");
  return h(tag, null, h("span.unseen", null, label), fields(value), kind);
}

function row({ path, before, after }) {
  const name = path.length
    ? path.map((key, depth) => [depth > 0 && " › ", keyName(key)])
    : "Everything";
  return h(
    "div",
    null,
    h("dt", null, name),
    h(
      "dd.change",
      null,
      side("del", "was ", before, after),
      icon("arrow"),
      side("ins", "becomes ", after, before),
    ),
  );
}

export function changes(found) {
  const list = h("dl.fields");
  const more = h("button.more", { type: "button", onclick: show });
  const whole = h("div.card.changes", null, list, more);
  function show() {
    const from = list.children.length;
    list.append(...found.slice(from, from + CHANGES_AT_ONCE).map(row));
    const left = found.length - list.children.length;
    if (left) more.textContent = `${count(left, "more change")} not shown. Show more`;
    else more.remove();
  }
  show();
  return whole;
}
