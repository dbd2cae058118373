// Making a key, and showing it the one time that it can be shown.

import { openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { settings } from "../base/router.js";
import { dated, now } from "../base/time.js";
import { labelled } from "../base/widgets.js";
import { isLost } from "../data/http.js";
import { session } from "../data/session.js";
import { lostError, write } from "../data/writes.js";
import { visible } from "../payload/visible.js";
import { copyable } from "./copy.js";
import { hookSteps } from "./hook.js";
import { keysApi, readKeys, revoke, scopeOf } from "./keys.js";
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
const AS_TYPED = { spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
const CLOCK_SLACK_MILLISECONDS = 1000;

/** @param {string} label @param {string} hint */
function scopeField(label, hint) {
  const input = h("textarea", { ...AS_TYPED, rows: 1 });
  return { element: labelled(label, input, hint), read: () => readNames(label, input.value) };
}

/** @param {boolean} personal */
function scopeFields(personal) {
  const [unlimited, example] = personal
    ? [settings.personalKeyNodes.join(", "), ""]
    : ["all", "Such as refund, mail.*, with capitals as the agent writes them. "];
  const nodes = scopeField("Steps and tools", `${example}Empty for ${unlimited}.`);
  if (personal) return { element: nodes.element, read: () => ({ nodes: nodes.read() }) };
  const users = scopeField("Users it may act for", "Such as customer-*. Empty for all.");
  const groups = scopeField("Groups it may claim for a user", "Empty for none.");
  const queues = scopeField("Resume queues it may name", "Empty for none.");
  const rare = h("div.stack", null, groups.element, queues.element);
  return {
    element: [
      nodes.element,
      users.element,
      h("details.fold", null, h("summary", null, "Groups and queues"), rare),
    ],
    read: () => ({
      nodes: nodes.read(),
      users: users.read(),
      groups: groups.read(),
      queues: queues.read(),
    }),
  };
}

/** @param {boolean} personal */
function lifetimeField(personal) {
  const offered = LIFETIMES.filter(({ days }) => !personal || days <= LONGEST_PERSONAL_DAYS);
  const options = offered.map(({ words, days }) =>
    h("option", { value: days, selected: days === LONGEST_PERSONAL_DAYS }, words),
  );
  const select = h("select", null, options);
  const seconds = () => Number(select.value) * DAY_SECONDS;
  return {
    element: labelled("Expires", select),
    read: () => (Number.isFinite(seconds()) ? seconds() : undefined),
  };
}

/** @param {Key} key @param {string} secret */
function showOnce(key, secret) {
  const until = key.expires_at ? ["Expires ", dated(key.expires_at)] : "Does not expire";
  const body = [
    h("p", null, h("b", null, "Copy it now."), " Handrail cannot show it again."),
    copyable("Copy key", secret, { autofocus: true }),
    h("div.hint", null, scopeOf(key), until),
    key.personal
      ? hookSteps()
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
      Date.parse(key.created_at) >= at - CLOCK_SLACK_MILLISECONDS &&
      !(key.last_used_at || key.revoked_at || shown.has(key.id)),
  );

/**
 * @param {object} options
 * @param {() => unknown} options.changed Called whenever the keys may have changed.
 * @param {string} [options.agent]
 * @param {boolean} [options.personal]
 */
export function openNewKeyDialog({ changed, agent = "", personal = false }) {
  const name = h("input", { ...AS_TYPED, value: agent, required: true, autofocus: true });
  const [scopes, lifetime] = [scopeFields(personal), lifetimeField(personal)];
  /** @type {{agent: string, at: number} | undefined} */
  let attempt;
  const findUnseen = async () => attempt && unseenKey(attempt);

  function read() {
    const agent = name.value.trim();
    if (!AGENT_NAME.test(agent)) throw new Error(`That name cannot be used. ${NAME_RULE}`);
    return { agent, personal, ...scopes.read(), expires_in: lifetime.read() };
  }

  async function submit() {
    const body = read();
    async function send() {
      const earlier = await findUnseen();
      if (earlier) await revoke(earlier);
      attempt = { agent: personal ? `${session.user_id}/${body.agent}` : body.agent, at: now() };
      return keysApi("POST", "", { body }).catch((/** @type {Error} */ error) => {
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
      throw lostError("unknown", `${words} Try again to revoke it and make another.`);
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
      scopes.element,
      lifetime.element,
    ],
    action: "Create key",
    submit,
  });
}
