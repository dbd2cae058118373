// Making a key, and showing it the one time that it can be shown.

import { AS_TYPED, labelled } from "../base/controls.js";
import { openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { settings } from "../base/router.js";
import { dated } from "../base/time.js";
import { api } from "../data/api.js";
import { isLost } from "../data/http.js";
import { session } from "../data/session.js";
import { justBefore, write } from "../data/writes.js";
import { visible } from "../payload/visible.js";
import { Copyable } from "./copy.js";
import { HookSteps } from "./hook.js";
import { readKeys, revoke, scopeOf } from "./keys.js";
import { readNames } from "./scopes.js";

/** @import { Key } from "./keys.js" */

const DAY_SECONDS = 86_400;
const LONGEST_PERSONAL_DAYS = 90;
const LIFETIMES = [
  { words: "In 1 day", days: 1 },
  { words: "In 7 days", days: 7 },
  { words: "In 30 days", days: 30 },
  { words: "In 90 days", days: LONGEST_PERSONAL_DAYS },
  { words: "In 1 year", days: 365 },
  { words: "Never", days: Infinity },
];
const AGENT_NAME = /^[A-Za-z0-9 ._-]{1,64}$/;
const NAME_RULE = "Up to 64 letters without accents, digits, spaces and . _ -";

const SCOPES = {
  nodes: "Steps and tools",
  users: "Users it may act for",
  groups: "Groups it may claim for a user",
  queues: "Resume queues it may name",
  connections: "Connections it may use",
};

/** @param {keyof typeof SCOPES} name @param {string} hint */
const scopeField = (name, hint) =>
  labelled(SCOPES[name], h("textarea", { ...AS_TYPED, name, rows: 1 }), hint);

/** @param {boolean} personal */
function scopeFields(personal) {
  const connections = scopeField(
    "connections",
    "It can act with the user’s own account at each, such as mail. Empty for none.",
  );
  if (personal)
    return [scopeField("nodes", `Empty for ${settings.personalKeyNodes.join(", ")}.`), connections];
  const rare = h(
    "div.stack",
    null,
    scopeField("groups", "Empty for none."),
    scopeField("queues", "Empty for none."),
  );
  return [
    scopeField(
      "nodes",
      "Such as refund, mail.*, with capitals as the agent writes them. Empty for all.",
    ),
    scopeField("users", "Such as customer-*. Empty for all."),
    connections,
    h("details.fold", null, h("summary", null, "Groups and queues"), rare),
  ];
}

/** @param {boolean} personal */
function lifetimeField(personal) {
  const offered = LIFETIMES.filter(({ days }) => !personal || days <= LONGEST_PERSONAL_DAYS);
  const options = offered.map(({ words, days }) =>
    h("option", { value: days, defaultSelected: days === LONGEST_PERSONAL_DAYS }, words),
  );
  return labelled("Expires", h("select", { name: "days" }, options));
}

/** @param {Record<string, string>} fields */
function readKey(fields) {
  const agent = fields.agent.trim();
  if (!AGENT_NAME.test(agent)) throw new Error(`That name cannot be used. ${NAME_RULE}`);
  const scopes = Object.entries(SCOPES).map(([name, label]) => [
    name,
    readNames(label, fields[name] ?? ""),
  ]);
  const seconds = Number(fields.days) * DAY_SECONDS;
  return {
    agent,
    ...Object.fromEntries(scopes),
    expires_in: Number.isFinite(seconds) ? seconds : undefined,
  };
}

/** @param {Key} key @param {string} secret */
function showOnce(key, secret) {
  const until = key.expires_at ? ["Expires ", dated(key.expires_at)] : "Does not expire";
  const body = [
    h("p", null, h("b", null, "Copy it now."), " Handrail cannot show it again."),
    h(Copyable, { label: "Copy key", text: secret, autofocus: true }),
    h("div.hint", null, scopeOf(key), until),
    key.personal
      ? h(HookSteps, {})
      : h("p", null, "Give it to the agent as ", h("code", null, "HANDRAIL_KEY"), "."),
  ];
  openDialog({
    title: key.personal ? "Your new key" : ["The new key for ", visible(key.agent)],
    body,
  });
}

/** The ids of the keys that this page has shown. @type {Set<string>} */
const shown = new Set();

/**
 * The key that an attempt made although its answer was lost, so that nobody has seen it.
 * @param {{agent: string, at: number}} attempt
 */
const unseenKey = async ({ agent, at }) =>
  (await readKeys(agent)).find(
    (key) =>
      key.created_by === session.user_id &&
      Date.parse(key.created_at) >= at &&
      !(key.last_used_at || key.revoked_at || shown.has(key.id)),
  );

/**
 * @param {object} options
 * @param {() => unknown} options.changed Called whenever the keys may have changed.
 * @param {string} [options.agent]
 * @param {boolean} [options.personal]
 */
export function openNewKeyDialog({ changed, agent = "", personal = false }) {
  const name = h("input", {
    ...AS_TYPED,
    name: "agent",
    defaultValue: agent,
    required: true,
    autofocus: true,
  });
  /** @type {{agent: string, at: number} | undefined} */
  let attempt;
  const findUnseen = async () => attempt && unseenKey(attempt);

  /** @param {Record<string, string>} fields */
  async function submit(fields) {
    const body = { ...readKey(fields), personal };
    async function send() {
      const earlier = await findUnseen();
      if (earlier) await revoke(earlier);
      attempt = {
        agent: personal ? `${session.user_id}/${body.agent}` : body.agent,
        at: justBefore(),
      };
      return api("POST", "/keys", { body }).catch((/** @type {Error} */ error) => {
        // A refusal made no key, so one that appears later is not this dialog's to revoke.
        if (!isLost(error)) attempt = undefined;
        throw error;
      });
    }
    /** @type {Key} */
    const key = await write("the key is made", send, findUnseen).finally(changed);
    const secret = key.key;
    if (!secret) {
      const words = "The key was made, but the answer was lost, so nobody can see it.";
      throw new Error(`${words} Try again to revoke it and make another.`);
    }
    shown.add(key.id);
    // After this dialog has gone, so that the focus comes back to the page.
    if (closed.aborted) showOnce(key, secret);
    else closed.addEventListener("abort", () => setTimeout(showOnce, 0, key, secret));
  }

  const { closed } = openDialog({
    title: personal ? "New personal key" : "New key",
    body: [
      personal
        ? labelled("Name", name, "Where you will use it, such as laptop.")
        : labelled("Agent", name, "Its name in reviews and policies. Keys may share one."),
      scopeFields(personal),
      lifetimeField(personal),
    ],
    action: "Create key",
    submit,
  });
}
