// The part of an approval that makes it a standing one.

import { AS_TYPED, ignoreEnter, labelled, select } from "../base/controls.js";
import { h } from "../base/dom.js";
import { useRedraw, useState } from "../base/hooks.js";
import { person } from "../base/widgets.js";
import { agentOf } from "../data/reviews.js";
import { forNumbers, TextBox } from "../edit/boxes.js";
import { entryOf, numberIn } from "../edit/reading.js";
import { Digits } from "../payload/json.js";
import { Shape } from "../payload/schema.js";
import { excerpt, visible } from "../payload/visible.js";

const HOUR = 3600;
const DURATIONS = Object.entries({
  "1 hour": 1,
  "1 day": 24,
  "7 days": 168,
  "30 days": 720,
  "90 days": 2160,
});
const SCOPES = {
  once: "Only this request",
  run: "Also later ones in this run",
  bounded: "Also later ones, within limits",
};
const RUN_OF_ONE_MCP_CALL = /^mcp-[0-9a-f]{32}$/;
const SIMPLE_NAME = /^[A-Za-z_]\w{0,80}$/;
const PLAIN_NUMBER = /^-?\d{1,15}(\.\d+)?$/;
const MOST_LIMITS = 12;
const DEEPEST = 2;

/**
 * @typedef {object} Limit A condition that a reviewer can pick without writing one.
 * @property {string} name
 * @property {string} field Reads the amount in a condition.
 * @property {string} amount This request's.
 * @property {import("../edit/draft.js").Entry} entry The highest that is allowed.
 */

/** @param {unknown} payload @param {any} shape @param {string[]} names @returns {Limit[]} */
function limitsOf(payload, shape, field = "data", names = []) {
  if (!(payload instanceof Map) || names.length > DEEPEST) return [];
  return [...payload].flatMap(([key, value]) => {
    if (!SIMPLE_NAME.test(key) || /(^id|_id|Id)$/.test(key)) return [];
    const [own, place] = [shape.at(key), `${field}["${key}"]`];
    const path = [...names, shape.titleOf(key) ?? key.replaceAll("_", " ")];
    if (value instanceof Map) return limitsOf(value, own, place, path);
    // A decimal travels as text, which a condition takes for a number only if its schema does.
    const isText = typeof value === "string";
    const isAmount = isText ? own.describe(value).type === "decimal" : value instanceof Digits;
    if (!isAmount || !PLAIN_NUMBER.test(value)) return [];
    const [amount, read] = [
      String(value),
      isText && !own.takesDecimals ? `double(${place})` : place,
    ];
    return { name: path.join(" "), field: read, amount, entry: { text: amount, value: amount } };
  });
}

/** @param {{limit: Limit}} props */
function LimitBox({ limit }) {
  const redraw = useRedraw();
  return h(TextBox, {
    label: ["Highest ", excerpt(limit.name, 60)],
    hint: "Empty for no limit.",
    entry: limit.entry,
    properties: forNumbers(limit.amount.startsWith("-")),
    enter(text, isPicked) {
      const isSettled = isPicked || text === limit.amount;
      limit.entry = entryOf(text, () => (text.trim() ? numberIn(text, { isSettled }) : {}));
      redraw();
    },
  });
}

/** @param {{review: any, limits: Limit[]}} props */
function Standing({ review, limits }) {
  const [scope, setScope] = useState("once");
  const [what, agent] = [h("b", null, visible(review.node_id)), agentOf(review)];
  const offered = Object.entries(SCOPES).filter(
    ([name]) => name !== "run" || !RUN_OF_ONE_MCP_CALL.test(review.graph_exec_id),
  );
  const durations = DURATIONS.map(([words, hours]) =>
    h("option", { value: hours * HOUR, defaultSelected: hours === 24 }, words),
  );
  const uses = h("input", {
    name: "uses",
    type: "number",
    min: 1,
    max: 1_000_000,
    required: true,
    defaultValue: "10",
  });
  const isBounded = scope === "bounded";

  return h(
    "div.stack",
    { onkeydown: ignoreEnter },
    labelled("Approve", select(offered, scope, setScope, { name: "scope" })),
    scope === "run" &&
      h(
        "p.hint",
        null,
        "For 24 hours, every later ",
        what,
        " in this run is approved without asking, whatever it holds.",
      ),
    h(
      "fieldset",
      { hidden: !isBounded, disabled: !isBounded, "aria-label": "Limits" },
      h(
        "p.hint",
        null,
        "Later ",
        what,
        agent ? [" requests from ", h("b", null, visible(agent))] : " requests that name no agent",
        " for ",
        h("b", null, person({ user_id: review.user_id })),
        " are approved without asking. Fields with no limit may hold anything.",
      ),
      h(
        "div.columns",
        null,
        labelled("Most uses", uses),
        labelled("Lasts for", h("select", { name: "lasts" }, durations)),
        limits.map((limit) => h(LimitBox, { limit })),
      ),
      labelled(
        "Further condition (optional)",
        h("input", { ...AS_TYPED, name: "condition" }),
        'In CEL, such as data.currency == "EUR".',
      ),
    ),
  );
}

/** `terms` gives what to add to the vote. @param {any} review @param {unknown} payload */
export function standingApproval(review, payload) {
  const limits = limitsOf(payload, new Shape(review.edit_schema)).slice(0, MOST_LIMITS);

  /** @param {Record<string, string>} fields */
  function terms({ scope, uses, lasts, condition }) {
    if (scope !== "bounded") return { auto_approve_future: scope === "run" };
    const clauses = limits.map(({ name, field, entry }) => {
      if (entry.problem) throw new Error(`The highest ${name} cannot be read.`);
      return entry.value && `${field} <= ${entry.value}`;
    });
    const when = [...clauses, condition.trim() && `(${condition.trim()})`]
      .filter(Boolean)
      .join(" && ");
    return {
      grant: { when: when || undefined, max_uses: Number(uses), expires_in: Number(lasts) },
    };
  }

  return { view: h(Standing, { review, limits }), terms };
}
