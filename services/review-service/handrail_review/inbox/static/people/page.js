// For admins: everyone whom Handrail remembers, and who stands in for whom.

import { addressSearch } from "../base/controls.js";
import { openDialog } from "../base/dialog.js";
import { count, h, joined } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed } from "../base/hooks.js";
import { part, singlePane } from "../base/panes.js";
import { place } from "../base/router.js";
import { ago, now } from "../base/time.js";
import { badge, button, person, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { wholeList } from "../data/pages.js";
import { mayOperate } from "../data/session.js";
import { write } from "../data/writes.js";
import { visible } from "../payload/visible.js";
import { delegationList, useDelegations } from "./delegations.js";

/**
 * @typedef {object} Person
 * @property {string} user_id
 * @property {string | null} name
 * @property {string | null} email
 * @property {string[]} groups
 * @property {string} seen_at
 * @property {string | null} groups_seen_at
 * @property {"mail" | "slack" | "none"} channel
 * @property {boolean} slack_linked
 */

const MOST_SHOWN = 100;
const EVERY_MILLISECONDS = 30_000;
const GROUPS_COUNT_MILLISECONDS = 30 * 86_400_000;
const CHANNELS = { mail: "Messages: mail", slack: "Messages: Slack", none: "Messages: off" };
const INTRODUCTION =
  "Handrail remembers each person’s newest sign-in, so that it can tell them when a review needs them.";

/** @returns {Promise<Person[]>} */
const readPeople = () => wholeList("/people");

/** @param {Person} known @param {() => unknown} changed */
function openRemoveDialog(known, changed) {
  async function submit() {
    await write(
      "they are removed",
      () => api("DELETE", `/people/${encodeURIComponent(known.user_id)}`),
      async () => (await readPeople()).every((each) => each.user_id !== known.user_id),
    );
    toast(person(known), " is removed");
    changed();
  }
  const body = [
    h(
      "p",
      null,
      "They get no more messages. Their Slack link, delegations and standing approvals end.",
    ),
    h(
      "p.muted",
      null,
      "Their votes stay on record. They can still sign in, unless your sign-in provider bars them.",
    ),
  ];
  const title = ["Remove ", person(known), "?"];
  openDialog({ title, body, action: "Remove", kind: "danger", submit });
}

/** @param {Person} known */
function groups({ groups, groups_seen_at: at }) {
  if (!groups.length || !at) return "In no group";
  const isStale = now() - Date.parse(at) > GROUPS_COUNT_MILLISECONDS;
  return [
    "Groups: ",
    joined(groups.map((group) => visible(group))),
    isStale && [" ", badge("warn", "warning", "Too old to count")],
  ];
}

/** @param {Person} known @param {() => unknown} changed */
function row(known, changed) {
  const id = `person-${encodeURIComponent(known.user_id)}`;
  const particulars = [
    ["Last seen ", ago(known.seen_at)],
    known.email ? visible(known.email) : "No verified mail address",
    CHANNELS[known.channel],
    known.slack_linked && "Slack is linked",
  ];
  const remove = () => openRemoveDialog(known, changed);
  return h(
    "li.key",
    { key: known.user_id },
    h("p", { id }, h("b", null, person(known))),
    h("p", null, groups(known)),
    h(
      "p.hint.particulars",
      null,
      particulars.filter(Boolean).map((each) => [h("span", null, each), " "]),
    ),
    mayOperate() && button("Remove", remove, { "aria-describedby": id }),
  );
}

export function PeoplePage() {
  const [feed, delegations] = [useFeed(readPeople, null, EVERY_MILLISECONDS), useDelegations(true)];
  const changed = () => Promise.all([feed.refresh(), delegations.refresh()]);
  const sought = (place().filters.q ?? "").trim().toLowerCase();
  const found = feed.value?.filter(({ user_id, name, email, groups }) =>
    [user_id, name, email, ...groups].some((text) => text?.toLowerCase().includes(sought)),
  );
  const more = (found?.length ?? 0) - MOST_SHOWN;
  const people = h(
    "div.stack",
    null,
    freshness(feed),
    h(
      "ul.card.divided",
      { tabindex: -1 },
      found?.slice(0, MOST_SHOWN).map((each) => row(each, changed)),
    ),
    more > 0 && h("p.hint", null, `${count(more, "other")} not shown. Filter to find them.`),
    found?.length === 0 && h("p.muted", null, "Nobody matches."),
  );
  return singlePane(
    "People",
    null,
    h("p.muted", null, INTRODUCTION),
    part("Signed in", people, addressSearch("Filter")),
    part("Away", delegationList(delegations, "Nobody has named a deputy.")),
  );
}
