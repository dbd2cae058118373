// Keys: what each may do, when it was last used, and revoking one.

import { whom } from "../base/asked-by.js";
import { openDialog } from "../base/dialog.js";
import { h, joined } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { settings } from "../base/router.js";
import { ago, dated, now } from "../base/time.js";
import { badge, button, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { wholeList } from "../data/pages.js";
import { session } from "../data/session.js";
import { write } from "../data/writes.js";
import { visible } from "../payload/visible.js";

/**
 * @import { Feed } from "../data/feed.js"
 * @typedef {object} Key
 * @property {string} id
 * @property {string} agent
 * @property {boolean} personal
 * @property {string[]} nodes
 * @property {string[]} users
 * @property {string[]} groups
 * @property {string[]} queues
 * @property {string[]} connections
 * @property {string} created_by
 * @property {string} created_at
 * @property {string | null} expires_at
 * @property {string | null} revoked_at
 * @property {string | null} last_used_at
 * @property {string} [key] The secret, which only the answer that makes a key holds.
 * @typedef {Key & {state: keyof typeof STATES}} ListedKey
 */

const WEEK_MILLISECONDS = 7 * 86_400_000;
const STATES = {
  active: { tone: "good", words: "Active" },
  expiring: { tone: "warn", words: "Expires soon" },
  off: { tone: "neutral", words: "Personal keys are off" },
  expired: { tone: "neutral", words: "Expired" },
  revoked: { tone: "neutral", words: "Revoked" },
};

export const hasPersonalKeys = () => settings.personalKeyNodes.length > 0;

/** @param {Key} key */
export const isMine = (key) => key.personal && key.created_by === session.user_id;

/** @param {Key} key @returns {keyof typeof STATES} */
function stateOf(key) {
  if (key.revoked_at) return "revoked";
  const left = key.expires_at ? Date.parse(key.expires_at) - now() : Infinity;
  if (left <= 0) return "expired";
  if (key.personal && !hasPersonalKeys()) return "off";
  return left < WEEK_MILLISECONDS ? "expiring" : "active";
}

/** @param {ListedKey} key */
const hasEnded = ({ state }) => state === "revoked" || state === "expired";

/**
 * The keys that this person may see, with those that have ended last.
 * @param {string} [agent]
 * @returns {Promise<ListedKey[]>}
 */
export async function readKeys(agent) {
  /** @type {Key[]} */
  const keys = await wholeList("/keys", { agent });
  return keys
    .map((key) => ({ ...key, state: stateOf(key) }))
    .sort((a, b) => Number(hasEnded(a)) - Number(hasEnded(b)));
}

/** @param {Key} key */
export const revoke = (key) => api("DELETE", `/keys/${key.id}`);

/** @param {string[]} names */
const listed = (names) => joined(names.map((name) => h("code", null, visible(name))));

/** @param {Key} key */
export const scopeOf = ({
  personal,
  nodes,
  users,
  groups,
  queues,
  connections,
  created_by: maker,
}) =>
  h(
    "p",
    null,
    "May use ",
    nodes.includes("*") ? "any step or tool" : listed(nodes),
    " for ",
    personal ? whom(maker) : users.includes("*") ? "any user" : listed(users),
    groups.length > 0 && [", claim the groups ", listed(groups)],
    queues.length > 0 && [", name the queues ", listed(queues)],
    connections.length > 0 && [", act with the accounts connected to ", listed(connections)],
  );

/** @param {Key} key */
export const madeBy = (key) => ["Made ", dated(key.created_at), " by ", whom(key.created_by)];

/** @param {Key} key */
const lastUse = (key) => (key.last_used_at ? ["Last used ", ago(key.last_used_at)] : "Never used");

/** @param {ListedKey} key */
function lifetime(key) {
  if (key.revoked_at) return ["Revoked ", dated(key.revoked_at)];
  if (!key.expires_at) return "Does not expire";
  return [key.state === "expired" ? "Expired " : "Expires ", dated(key.expires_at)];
}

/** @param {Key} key @param {() => unknown} changed */
function openRevokeDialog(key, changed) {
  async function submit() {
    await write(
      "the key is revoked",
      () => revoke(key),
      async () => (await readKeys(key.agent)).find((each) => each.id === key.id && each.revoked_at),
    );
    toast("The key is revoked");
    changed();
  }
  const body = [
    h("div.card.padded", null, scopeOf(key), h("p.hint", null, madeBy(key), " · ", lastUse(key))),
    h("p", null, "Whatever uses it is refused within two seconds. This cannot be undone."),
    h(
      "p.muted",
      null,
      "What it has already asked for is not withdrawn. If it has leaked, stop its work too.",
    ),
  ];
  const title = ["Revoke this key of ", visible(key.agent), "?"];
  openDialog({ title, body, action: "Revoke", kind: "danger", submit });
}

/**
 * @param {Feed<ListedKey[]>} feed
 * @param {object} options
 * @param {(key: Key) => unknown} options.title
 * @param {() => unknown} options.changed Called once a key has been revoked.
 */
export function keyList(feed, { title, changed }) {
  /** @param {ListedKey} key */
  function row(key) {
    const { tone, words } = STATES[key.state];
    const mayRevoke = !hasEnded(key) && (session.is_admin || isMine(key));
    const id = h("span", { title: key.id }, `Id ${key.id.slice(0, 8)}`);
    const nameId = `key-${key.id}`;
    const name = h("b", { id: nameId }, title(key));
    const ask = () => openRevokeDialog(key, changed);
    return h(
      "li.key",
      { key: key.id },
      h("p.line", null, name, badge(tone, null, words)),
      scopeOf(key),
      h(
        "p.hint.particulars",
        null,
        h("span", null, lastUse(key)),
        " ",
        h("span", null, lifetime(key)),
        " ",
        id,
      ),
      mayRevoke && button("Revoke", ask, { "aria-describedby": nameId }),
    );
  }

  return [freshness(feed), h("ul.card.divided", { tabindex: -1 }, feed.value?.map(row))];
}
