// What a review asks for, what its tool looked up, and what the agent says of it.

import { fill, h } from "../base/dom.js";
import { notice, section, switcher } from "../base/widgets.js";
import { changes } from "../payload/changes.js";
import { differences } from "../payload/diff.js";
import { card, rawJson } from "../payload/fields.js";
import { hasHidden } from "../payload/hidden.js";
import { isContainer } from "../payload/json.js";

/** @type {Record<string, string>} */
const TITLES = {
  WAITING: "What will run",
  APPROVED: "What was approved",
  REJECTED: "What was asked",
};

/** @param {any} value @returns {boolean} */
const holdsHidden = (value) =>
  isContainer(value) ? [...value].some(holdsHidden) : typeof value === "string" && hasHidden(value);

/** @param {unknown} value */
export const hiddenWarning = (value) =>
  holdsHidden(value) &&
  notice(
    "warn",
    "This request holds characters that are normally invisible, and can disguise text. Each is marked with its code.",
  );

/** @param {any} review */
export function request(review) {
  const { payload, edit_schema: schema } = review;
  const body = h("div.payload");
  /** @param {string} mode */
  const show = (mode) =>
    fill(
      body,
      mode === "json" ? h("div.card", null, rawJson(payload)) : card(payload, undefined, schema),
    );
  show("fields");
  const edits = differences(review.original_payload, payload);
  return [
    edits.length > 0 && section("Changed by a reviewer", changes(edits, schema)),
    section(
      TITLES[review.status],
      h("div.stack", null, hiddenWarning(payload), body),
      switcher("Show as", { fields: "Fields", json: "JSON" }, "fields", show),
    ),
  ];
}

/** @param {string} words */
const source = (words) => h("p.hint", null, words);

/** @param {any} review */
export function evidence({ facts, totals, context }) {
  const known = new Map([...(totals ?? [])].map(([name, value]) => [name, value ?? "Not known"]));
  return [
    facts?.size > 0 &&
      section("Facts", card(facts), source("Looked up by the tool, not the agent")),
    known.size > 0 &&
      section("Totals, with this request", card(known), source("Counted by Handrail")),
    context !== null &&
      section(
        "Context",
        h("div.quoted", null, card(context)),
        source("The agent’s own words, not checked"),
      ),
  ];
}

export const erased = () =>
  section(
    "Erased",
    h(
      "p.card.padded.muted",
      null,
      "What this review asked for, and all that was written about it, has been erased. Who decided it, and when, is kept.",
    ),
  );
