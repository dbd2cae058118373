// A person's own settings: how they hear of reviews, their Slack account, and being away.

import { Copyable } from "../agents/copy.js";
import { switcher } from "../base/controls.js";
import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed, useState } from "../base/hooks.js";
import { part, singlePane } from "../base/panes.js";
import { timeLeft } from "../base/time.js";
import { button, failure, notice, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { nullIfAbsent } from "../data/http.js";
import { visible } from "../payload/visible.js";
import { delegationList, openDeputyDialog, useDelegations } from "./delegations.js";

/**
 * @typedef {import("./page.js").Person & {offered: string[]}} Profile
 * @typedef {{profile: Profile, changed: () => unknown}} Props
 */

const CHANNELS = { mail: "Mail", slack: "Slack", none: "Nothing" };

/** An admin may have removed this person since they signed in. @returns {Promise<Profile>} */
const readProfile = () => api("GET", "/people/self").catch(nullIfAbsent);

/** Gives what went wrong last, and a function that makes a change. @param {() => unknown} changed */
function useChange(changed) {
  const [error, setError] = useState(/** @type {Error | null} */ (null));
  /** @param {() => Promise<unknown>} work */
  async function change(work) {
    setError(null);
    await work().catch(setError);
    changed();
  }
  return /** @type {const} */ ([error && failure(error), change]);
}

/** @param {Profile} profile */
function whereTo({ channel, email, offered }) {
  if (!offered.includes(channel)) return h("p", null, "You get no messages.");
  if (channel === "slack") return h("p", null, "Messages come from the Handrail app in Slack.");
  return email
    ? h("p", null, "Mail goes to ", h("b", null, visible(email)), ".")
    : notice("warn", "You get no mail, since your sign-in gave no verified address.");
}

/** @param {Props} props */
function Messages({ profile, changed }) {
  const [problem, change] = useChange(changed);
  const { offered, channel } = profile;
  if (!offered.length) return h("p.muted", null, "Mail and Slack are not set up here.");
  const options = Object.entries(CHANNELS).filter(([name]) => [...offered, "none"].includes(name));
  const choose = (/** @type {string} */ channel) =>
    change(async () => {
      if (channel === "slack" && !profile.slack_linked)
        throw new Error("Link your Slack account first, below.");
      await api("PUT", "/people/self/channel", { body: { channel } });
      toast("Saved");
    });
  const [label, chosen] = [
    "When a review needs me, send",
    offered.includes(channel) ? channel : "none",
  ];
  return h(
    "div.stack",
    null,
    h(
      "div.line.wrapping",
      null,
      label,
      switcher(label, Object.fromEntries(options), chosen, choose),
    ),
    problem,
    whereTo(profile),
  );
}

/** @param {{code: string, expires_at: string, url: string | null}} link */
const codeSteps = ({ code, expires_at: until, url }) => [
  h(
    "p",
    null,
    "Send this code to the Handrail app in Slack, as a direct message (",
    timeLeft(until),
    ").",
  ),
  h(Copyable, { label: "Copy code", text: code }),
  url && h("p", null, h("a", { href: url, target: "_blank", rel: "noreferrer" }, "Open Slack")),
  h("p.hint", null, "Give it to nobody: whoever sends it can decide in your name."),
];

/** @param {Props} props */
function Slack({ profile, changed }) {
  const [problem, change] = useChange(changed);
  const [link, setLink] = useState(null);
  const isLinked = profile.slack_linked;
  if (isLinked && link) setLink(null);
  const action = isLinked
    ? button("Unlink", () => change(() => api("DELETE", "/slack/link")))
    : button(link ? "Get another code" : "Link Slack", () =>
        change(async () => setLink(await api("POST", "/slack/link"))),
      );
  const state = `Your Slack account is ${isLinked ? "" : "not "}linked.`;
  return h(
    "div.stack",
    null,
    h("div.with-action", null, h("p", { role: "status" }, state), action),
    problem,
    link && codeSteps(link),
  );
}

/** @param {{changed: () => unknown}} props */
function Forgotten({ changed }) {
  const [problem, change] = useChange(changed);
  const remember = button("Remember me", () => change(() => api("PUT", "/people/self")));
  return [
    notice("warn", h("p", null, "Handrail does not know you, so you get no messages."), remember),
    problem,
  ];
}

export function SettingsPage() {
  const [feed, delegations] = [useFeed(readProfile, null), useDelegations(false)];
  const [profile, changed] = [feed.value, () => feed.refresh()];
  return singlePane(
    "My settings",
    null,
    freshness(feed),
    profile === null && h(Forgotten, { changed }),
    profile && part("Messages", h(Messages, { profile, changed })),
    profile?.offered.includes("slack") && part("Slack", h(Slack, { profile, changed })),
    part(
      "Away",
      delegationList(delegations, "While you are away, a deputy can decide in your place."),
      button("Name a deputy", () => openDeputyDialog(delegations)),
    ),
  );
}
