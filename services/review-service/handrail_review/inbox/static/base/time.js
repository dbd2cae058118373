// Times in words, kept current.

import { h } from "./dom.js";

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const UNITS = [
  ["d", DAY],
  ["h", 60 * MINUTE],
  ["min", MINUTE],
  ["s", 1000],
];
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DAY_AND_TIME = { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" };
const thisYear = new Intl.DateTimeFormat(undefined, DAY_AND_TIME);
const anyYear = new Intl.DateTimeFormat(undefined, { ...DAY_AND_TIME, year: "numeric" });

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

function dayAndTime(date) {
  const isThisYear = date.getFullYear() === new Date(now()).getFullYear();
  return (isThisYear ? thisYear : anyYear).format(date);
}

function update(element) {
  const ahead = Date.parse(element.dateTime) - now();
  let words = -ahead < 2 * MINUTE ? "just now" : `${span(-ahead)} ago`;
  if (-ahead >= DAY) words = dayAndTime(new Date(element.dateTime));
  if (element.classList.contains("deadline")) {
    words = ahead > 0 ? `${span(ahead)} left` : "time is up";
    element.classList.toggle("soon", ahead < 30 * MINUTE);
  }
  if (element.textContent !== words) element.textContent = words;
  return element;
}

function stamp(selector, at, words) {
  const date = new Date(at);
  return h(selector, { datetime: date.toISOString(), title: exact.format(date) }, words?.(date));
}
export const ago = (at) => update(stamp("time.ticking", at));
export const timeLeft = (at) => update(stamp("time.ticking.deadline", at));
export const dated = (at) => stamp("time", at, dayAndTime);
export const clockTime = (at) => stamp("time", at, timeOfDay.format);

export function keepTimesCurrent() {
  setInterval(() => document.querySelectorAll("time.soon").forEach(update), 1000);
  setInterval(() => document.querySelectorAll("time.ticking").forEach(update), 20_000);
}
