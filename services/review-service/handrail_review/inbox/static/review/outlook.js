// Under the editor: what the tool and the policies make of an edit, kept up with the typing.

import { fill, h } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { button, notice } from "../base/widgets.js";
import { isQuestion } from "../data/reviews.js";
import { problem, say } from "../payload/boxes.js";
import { changes } from "../payload/changes.js";
import { differences, same } from "../payload/diff.js";
import { card } from "../payload/fields.js";
import { visible } from "../payload/visible.js";
import { causes, checkEdit, consequences, isRefusal } from "./check.js";

const PAUSE_MILLISECONDS = 400;

/** @typedef {import("./check.js").Checked} Checked */

/** @param {string} title @param {unknown} content */
export const captioned = (title, content) =>
  h("div.stack.captioned", null, h("p.muted", null, title), content);

/** @param {any} review @param {Checked} checked */
export const newFacts = (review, { facts }) =>
  facts?.size > 0 &&
  !same(facts, review.facts) &&
  captioned("What the tool looked up for your edit", card(facts));

export class Outlook {
  element = h("div.stack.outlook", { role: "status" });
  /** @type {HTMLElement[]} */
  #refused = [];
  #turn = 0;
  #timer = 0;
  #asking = Promise.resolve();
  #form;

  /** @param {HTMLElement} form Its controls have their places in `data-path`. */
  constructor(form) {
    this.#form = form;
  }

  /** Take back what was said, and ignore any answer that is on its way. */
  clear() {
    this.#turn++;
    clearTimeout(this.#timer);
    fill(this.element).removeAttribute("aria-busy");
    this.#forgive();
  }

  /** Check once the typing pauses, and the last check has ended. @param {any} review @param {unknown} value */
  soon(review, value) {
    const turn = ++this.#turn;
    clearTimeout(this.#timer);
    this.element.setAttribute("aria-busy", "true");
    this.#timer = setTimeout(() => {
      this.#asking = this.#asking.then(async () => {
        if (turn === this.#turn) await this.now(review, value);
      });
    }, PAUSE_MILLISECONDS);
  }

  /**
   * Null if the edit is refused, cannot be checked, or has changed meanwhile.
   * @param {any} review @param {unknown} value @returns {Promise<Checked | null>}
   */
  async now(review, value) {
    const turn = ++this.#turn;
    clearTimeout(this.#timer);
    const answer = await checkEdit(review, value).catch((error) => error);
    if (turn !== this.#turn) return null;
    this.element.removeAttribute("aria-busy");
    if (answer instanceof Error && isRefusal(answer)) {
      this.#refuse(review, answer);
      return null;
    }
    this.#forgive();
    if (answer instanceof Error) {
      const words = ["This could not be checked. ", visible(answer.message)];
      const again = button("Check again", () => this.now(review, value));
      fill(this.element, notice("warn", h("p", null, words), again));
      return null;
    }
    this.#accept(review, value, answer);
    return answer;
  }

  /** Point at the first thing that is wrong. */
  point() {
    if (this.#refused.length) this.#refused[0].focus();
    else this.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {HTMLElement[]} [but] */
  #forgive(but = []) {
    for (const control of this.#refused)
      if (!but.includes(control) && control.matches("[aria-invalid]:not([data-unread])"))
        say(control);
    this.#refused = but;
  }

  /** @param {any} review @param {Error} error */
  #refuse(review, error) {
    /** @type {Map<string, HTMLElement>} */
    const controls = new Map();
    for (const control of this.#form.querySelectorAll("[data-path]"))
      if (control instanceof HTMLElement)
        controls.set(JSON.parse(control.dataset.path ?? "").join("."), control);
    /** The field, or the nearest that holds it. @param {string} field @returns {string} */
    const nearest = (field) =>
      !field || controls.has(field) ? field : nearest(field.replace(/\.?[^.]*$/, ""));
    /** @param {string} field */
    const isField = (field) => controls.has(field) || !/\s/.test(field);

    /** @type {Map<HTMLElement | undefined, string>} */
    const said = new Map();
    for (const { field, words } of causes(review.node_exec_id, error, isField)) {
      const control = controls.get(nearest(field));
      const whole = nearest(field) === field ? words : `${field}: ${words}`;
      said.set(control, `${said.get(control) ?? ""} ${whole}`.trim());
    }
    this.#forgive([...said.keys()].filter((control) => control !== undefined));
    for (const [control, words] of said) if (control) say(control, problem(words));
    const general = said.get(undefined);
    fill(this.element, general && notice("bad", visible(general)));
  }

  /** @param {any} review @param {unknown} value @param {Checked} checked */
  #accept(review, value, checked) {
    if (isQuestion(review)) return void fill(this.element);
    const completed = differences(value, checked.payload);
    const sentences = consequences(review, checked);
    const [tone, symbol] = checked.policy === review.policy ? ["good", "check"] : ["info", "arrow"];
    const words = ["This edit can be approved.", ...sentences].join(" ");
    fill(
      this.element,
      h(`div.notice.${tone}`, null, icon(symbol), h("div", null, words)),
      completed.length > 0 &&
        captioned("The tool also changes this", changes(completed, review.edit_schema)),
      newFacts(review, checked),
    );
  }
}
