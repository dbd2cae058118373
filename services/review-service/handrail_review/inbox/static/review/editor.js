// Editing a payload, as a form or as JSON. Nothing that others do redraws it.

import { fill, h } from "../base/dom.js";
import { labelled, section, switcher } from "../base/widgets.js";
import { draftOf, keepDraft } from "../data/drafts.js";
import { merge } from "../payload/diff.js";
import { form, textBox } from "../payload/form.js";
import { parse, pretty, stringify } from "../payload/json.js";

export function editor(review) {
  const id = review.node_exec_id;
  const start = stringify(review.payload);
  const saved = draftOf(id).edit ?? { base: start, value: start };
  const base = parse(saved.base);
  let value = parse(saved.value);
  const body = h("div.card.editor");
  const keep = (text) =>
    keepDraft(id, { edit: { base: saved.base, value: stringify(value), text } });

  function drawForm() {
    keep();
    fill(
      body,
      form(value, review.edit_schema, (changed) => {
        value = changed ?? null;
        keep();
      }),
    );
  }

  function drawJson(text = pretty(value)) {
    const box = textBox(text, (typed) => {
      try {
        value = parse(typed, { typed: true });
      } finally {
        keep(typed);
      }
    });
    box.classList.add("code");
    fill(body, labelled("The request as JSON", box));
    box.dispatchEvent(new Event("input"));
  }

  /** False, after pointing at the field, while something typed cannot be read. */
  function check() {
    const wrong = body.querySelector("[aria-invalid]");
    wrong?.focus();
    return !wrong;
  }

  const modes = switcher(
    "Edit as",
    { form: "Form", json: "JSON" },
    saved.text === undefined ? "form" : "json",
    (mode) => {
      if (!check()) return false;
      return mode === "form" ? drawForm() : drawJson();
    },
  );
  if (saved.text === undefined) drawForm();
  else drawJson(saved.text);

  return {
    element: section("Your edit", body, modes),
    base,
    check,
    focus: () => body.querySelector("textarea, select")?.focus(),
    /** The reviewer's changes, on top of whatever the payload has become. */
    appliedTo: (payload) => merge(base, value, payload),
  };
}
