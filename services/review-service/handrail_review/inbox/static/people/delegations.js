// Being away: naming a deputy, and ending that.

import { whom } from "../base/asked-by.js";
import { AS_TYPED, labelled } from "../base/controls.js";
import { isDay, later, today } from "../base/days.js";
import { openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useAfterTyping, useFeed, useState } from "../base/hooks.js";
import { dated, now } from "../base/time.js";
import { button, person, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { lookUp } from "../data/names.js";
import { wholeList } from "../data/pages.js";
import { reviews } from "../data/reviews.js";
import { session } from "../data/session.js";
import { write } from "../data/writes.js";

/**
 * @typedef {{id: string, user_id: string, to: string, until: string}} Delegation
 * @typedef {import("../data/feed.js").Feed<Delegation[]>} Delegations
 */

const MOST_DAYS = 30;
const EVERY_MILLISECONDS = 10_000;

/** @param {boolean} all @returns {Promise<Delegation[]>} */
const read = (all) => wholeList("/delegations", { all });

/** @param {boolean} all Everyone's, and not only those that this person gave or holds. */
export const useDelegations = (all) => useFeed(() => read(all), all, EVERY_MILLISECONDS);

/** @param {Delegation} delegation */
const inWords = ({ user_id: giver, to, until }) => [
  to === session.user_id ? "You stand" : [h("b", null, whom(to)), " stands"],
  [" in for ", h("b", null, whom(giver)), " until ", dated(until), "."],
];

/** @param {Delegation} delegation @param {Delegations} feed */
function openEndDialog(delegation, feed) {
  async function submit() {
    await write(
      "the delegation has ended",
      () => api("DELETE", `/delegations/${delegation.id}`),
      async () => (await read(session.is_admin)).every(({ id }) => id !== delegation.id),
    );
    toast("The delegation has ended");
    feed.refresh();
    reviews.refresh();
  }
  const body = [
    h("p", null, inWords(delegation)),
    h("p.muted", null, "Votes that the deputy has already cast stand."),
  ];
  openDialog({ title: "End this delegation?", body, action: "End it", kind: "danger", submit });
}

/** @param {Delegations} feed @param {string} nothing */
export function delegationList(feed, nothing) {
  const rows = feed.value?.map((delegation) => {
    const id = `delegation-${delegation.id}`;
    const end = () => openEndDialog(delegation, feed);
    return h(
      "li.with-action",
      { key: id },
      h("p", { id }, inWords(delegation)),
      session.may_decide && button("End", end, { "aria-describedby": id }),
    );
  });
  return h(
    "div.stack",
    null,
    freshness(feed),
    h("ul.card.divided", { tabindex: -1 }, rows),
    feed.value?.length === 0 && h("p.muted", null, nothing),
  );
}

/** A mistyped id would hand this person's votes to nobody, or to a stranger. */
function DeputyField() {
  const [typed, setTyped] = useState("");
  const id = useAfterTyping(typed);
  const feed = useFeed(async () => (id ? lookUp([id]) : undefined), id, EVERY_MILLISECONDS);
  const name = feed.value && (Object.values(feed.value)[0] ?? null);
  const said = name
    ? ["That is ", person({ user_id: id, name }), "."]
    : name === null && "Handrail knows no name for this id. Check it, capitals included.";
  const input = h("input", {
    ...AS_TYPED,
    name: "to",
    required: true,
    autofocus: true,
    oninput: (event) => setTyped(event.target.value),
  });
  const remark = h("p.hint", { role: "status" }, said);
  return labelled("Deputy’s user id", input, "It stands beside their name in the inbox.", remark);
}

/** @param {Delegations} feed */
export function openDeputyDialog(feed) {
  const [first, last] = [today(), later(today(), MOST_DAYS - 1)];

  /** @param {Record<string, string>} fields */
  async function submit({ to, day }) {
    if (!isDay(day)) throw new Error("Give the last day on which you are away.");
    // A change of the clocks can make the last day end an hour too late.
    const latest = now() + MOST_DAYS * 86_400_000 - 60_000;
    const until = Math.min(new Date(`${day}T23:59`).getTime(), latest);
    const body = { to: to.trim(), until: new Date(until).toISOString() };
    await write(
      "your deputy is named",
      () => api("POST", "/delegations", { body }),
      async () =>
        (await read(false)).find((each) => each.to === body.to && Date.parse(each.until) === until),
    );
    toast("Your deputy is named");
    feed.refresh();
  }
  const day = h("input", { type: "date", name: "day", required: true, min: first, max: last });
  const body = [
    h(DeputyField, {}),
    labelled("Last day", day, `At most ${MOST_DAYS} days.`),
    h(
      "p.muted",
      null,
      "They can see and decide the reviews that need you, where the policy allows deputies. ",
      "Each of their votes names you both.",
    ),
  ];
  openDialog({ title: "Name a deputy", body, action: "Delegate", submit });
}
