// Times in words, kept current.

import { h } from "./dom.js";

const MINUTE = 60_000;
const UNITS = [
  ["d", 1440 * MINUTE],
  ["h", 60 * MINUTE],
  ["min", MINUTE],
  ["s", 1000],
];
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

// Deadlines are the server's, so a wrong clock on this computer must not move them.
let serverAhead = 0;
export const now = () => Date.now() + serverAhead;
export function setServerTime(seconds) {
  serverAhead = seconds * 1000 - Date.now();
}

function span(milliseconds) {
  const [unit, size] = UNITS.find(([, size]) => milliseconds >= 2 * size) ?? UNITS.at(-1);
  return `${Math.round(milliseconds / size)} ${unit}`;
}

function update(element) {
  const ahead = Date.parse(element.dateTime) - now();
  let words = -ahead < 2 * MINUTE ? "just now" : `${span(-ahead)} ago`;
  if (element.classList.contains("deadline")) {
    words = ahead > 0 ? `${span(ahead)} left` : "time is up";
    element.classList.toggle("soon", ahead < 30 * MINUTE);
  }
  if (element.textContent !== words) element.textContent = words;
  return element;
}

const stamp = (selector, at) => h(selector, { datetime: at, title: exact.format(new Date(at)) });
export const ago = (at) => update(stamp("time.ticking", at));
export const timeLeft = (at) => update(stamp("time.ticking.deadline", at));

export function clockTime(at) {
  const element = stamp("time", at);
  element.append(timeOfDay.format(new Date(at)));
  return element;
}

export function keepTimesCurrent() {
  setInterval(() => document.querySelectorAll("time.soon").forEach(update), 1000);
  setInterval(() => document.querySelectorAll("time.ticking").forEach(update), 20_000);
}
