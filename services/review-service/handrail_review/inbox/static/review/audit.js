// A review's audit trail, for admins and auditors.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useMemo, usePages } from "../base/hooks.js";
import { dated } from "../base/time.js";
import { person } from "../base/widgets.js";
import { reviewApi } from "../data/api.js";
import { listEnd } from "../lists/cards.js";
import { card } from "../payload/fields.js";
import { parse, stringify } from "../payload/json.js";
import { excerpt, keyName } from "../payload/visible.js";
import { OUTCOMES, reviewStatus, step } from "./status.js";

/** @type {Record<string, string>} */
const EVENTS = {
  outcome: "Reported",
  claimed: "Approval taken",
  late_report: "Reported late",
  recounted: "Totals counted again",
  grant_created: "Standing approval given",
  grant_used: "Standing approval used",
  grant_revoked: "Standing approval revoked",
  tool_changed: "Tool found changed",
  tool_restored: "Earlier tool found again",
  given_back: "Amount given back to its budget",
  mention_searched: "Searched for a mention",
  delegation_created: "Deputy named",
  delegation_ended: "Delegation ended",
  person_deleted: "Person removed",
  slack_linked: "Slack account linked",
  slack_unlinked: "Slack account unlinked",
  connected: "Account connected",
  disconnected: "Account disconnected",
};

/** @param {string} actor */
function actorName(actor) {
  if (actor.startsWith("user:")) return person({ user_id: actor.slice("user:".length) });
  return actor === "service" ? "the agent’s service" : "Handrail";
}

/** What a record says, beyond its kind. @param {Map<string, any>} facts */
function gist(facts) {
  const [status, approved] = [facts.get("status"), facts.get("approved")];
  if (facts.get("revise") === true) return "send back";
  if (typeof approved === "boolean") return approved ? "approve" : "reject";
  if (typeof status !== "string") return null;
  return (OUTCOMES[status] ??
    reviewStatus({ status, resolution: facts.get("resolution") }))[2].toLowerCase();
}

/** @param {any} record */
function entry({ seq, event, actor, at, policy, digest, hash, details, erased, kept }) {
  const own = Object.entries({ ...kept, at, policy, digest, hash }).filter(
    ([, value]) => value !== "",
  );
  /** @type {Map<string, any>} */
  const facts = new Map([
    ...details,
    ...own.map(([name, value]) => [name, parse(stringify(value))]),
  ]);
  const [said, message, giver] = [gist(facts), facts.get("message"), facts.get("on_behalf_of")];
  const line = h(
    "summary",
    null,
    h("b", null, EVENTS[event] ?? keyName(event)),
    " by ",
    actorName(actor),
    typeof giver === "string" && [" in the place of ", person({ user_id: giver })],
    facts.get("via") === "slack" && " in Slack",
    said && [": ", h("b", null, said)],
    h(
      "span.muted",
      null,
      typeof message === "string" && [" · ", excerpt(message, 80)],
      ` · record ${seq}`,
      erased && ", erased",
    ),
  );
  return step(["neutral", "history"], h("details", null, line, card(facts)), dated(at), {
    key: seq,
  });
}

/** @param {{id: string}} props */
export function AuditTrail({ id }) {
  const feed = usePages(
    (cursor) => reviewApi("GET", "/audit", { query: { node_exec_id: id, cursor } }),
    id,
  );
  const entries = useMemo(() => feed.value?.items.map(entry), [feed.value]);
  return [freshness(feed), h("ol.steps", null, entries), listEnd(feed, null, "Show later records")];
}
