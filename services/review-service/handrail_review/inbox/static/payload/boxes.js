// The controls of a form, and what is said beside them.

import { h, newId } from "../base/dom.js";
import { button } from "../base/widgets.js";
import { alignWords } from "./align.js";
import { Ambiguous, plainly, readNumber } from "./numbers.js";
import { spelledOut } from "./visible.js";

const LINE_END = /\r\n|\r|\n/g;

/** @type {WeakMap<Element, HTMLElement>} */
const remarks = new WeakMap();

/**
 * Put a remark under a control, in place of the last; or, with none, take that away.
 * @param {HTMLElement} control
 * @param {HTMLElement | null} [remark]
 */
export function say(control, remark = null) {
  const old = remarks.get(control);
  // The same words again would be read out again.
  if (old?.isConnected && old.textContent === remark?.textContent) return;
  old?.remove();
  const described = control.getAttribute("aria-describedby")?.split(" ") ?? [];
  const ids = described.filter((id) => id && id !== old?.id);
  if (remark) {
    remark.id = newId();
    ids.push(remark.id);
    remarks.set(control, remark);
    control.after(remark);
  }
  control.setAttribute("aria-describedby", ids.join(" "));
  if (remark?.matches(".problem")) control.setAttribute("aria-invalid", "true");
  else control.removeAttribute("aria-invalid");
}

/** @param {string} words @param {unknown} [more] */
export const problem = (words, more) =>
  h("div.problem", { role: "alert" }, spelledOut(words), more);

/**
 * Not an <input>: that would drop line breaks, and hide what does not fit its width.
 * While `accept` throws, the box has `data-unread`.
 * @param {string} text
 * @param {(typed: string) => HTMLElement | undefined} accept It may return a remark.
 * @param {(error: Error) => unknown} [remedy] What to offer beside an error.
 * @returns {HTMLTextAreaElement}
 */
export function textBox(text, accept, remedy) {
  function oninput() {
    try {
      say(box, accept(box.value));
      box.removeAttribute("data-unread");
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      say(box, problem(error.message, remedy?.(error)));
      box.setAttribute("data-unread", "");
    }
  }
  const rows = Math.min(text.split("\n").length + Math.floor(text.length / 80), 20);
  const properties = { value: text, rows, spellcheck: "false", autocapitalize: "off", oninput };
  const box = h("textarea", properties);
  return box;
}

/**
 * A text box turns every line end into \n. This gives each back the one that it had in `original`.
 * @param {string} original
 * @param {string} typed
 */
export function withLineEnds(original, typed) {
  const ends = original.match(LINE_END) ?? ["\n"];
  if (new Set(ends).size === 1) return typed.replaceAll("\n", ends[0]);
  let passed = 0;
  const restored = alignWords(original.replace(LINE_END, "\n"), typed).map((piece) => {
    let next = passed;
    passed += piece.before.split("\n").length - 1;
    return piece.after.replaceAll("\n", () => ends[piece.kept ? next++ : next] ?? ends[0]);
  });
  // A lone \r that now meets a \n would make one line end of two.
  const text = restored.join("");
  return text.replace(LINE_END, "\n") === typed ? text : typed;
}

/**
 * @param {string} text
 * @param {(number: string | undefined) => void} accept Gets JSON's spelling, or nothing if empty.
 * @param {boolean} [isWhole]
 */
export function numberBox(text, accept, isWhole = false) {
  // What the request holds, and what the person has picked, need no asking about.
  const settled = new Set([text]);

  /** @param {string} typed */
  function read(typed) {
    if (!typed.trim()) return void accept(undefined);
    const number =
      settled.has(typed) && /^-?\d+\.\d+$/.test(typed) ? typed : readNumber(typed, isWhole);
    accept(number);
    return number === typed.trim()
      ? undefined
      : h("p.hint", { role: "status" }, `Read as ${number}`);
  }

  /** @param {string} number */
  function choice(number) {
    const spelt = plainly(number);
    const places = spelt.includes(".") ? "with decimals" : "whole";
    return button([h("b", null, spelt), h("span.muted", null, places)], () => {
      settled.add(spelt);
      box.value = spelt;
      box.dispatchEvent(new Event("input", { bubbles: true }));
      box.focus();
    });
  }

  const box = textBox(
    text,
    read,
    (error) => error instanceof Ambiguous && h("div.choices", null, error.readings.map(choice)),
  );
  box.classList.add("number");
  box.addEventListener("beforeinput", (event) => {
    if (event.inputType === "insertLineBreak") event.preventDefault();
  });
  return box;
}
