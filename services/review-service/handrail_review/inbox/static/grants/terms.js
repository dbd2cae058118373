// What a standing approval covers, who gave it, and whether it still stands.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed } from "../base/hooks.js";
import { link, reviewPath, runPath } from "../base/router.js";
import { ago, timeLeft } from "../base/time.js";
import { badge, person, section } from "../base/widgets.js";
import { reviewApi } from "../data/api.js";
import { agentOf } from "../data/reviews.js";
import { session } from "../data/session.js";
import { longText, visible } from "../payload/visible.js";

const LIMIT = /^(?:double\()?data((?:\["\w+"\])+)\)? <= (-?[\d.]+)$/;

/** @type {Record<string, string>} */
const ENDINGS = {
  revoked: "Revoked",
  expired: "Expired",
  used_up: "Used up",
  policy_changed: "Ended when its policy changed",
};

/** @param {string} id */
export const grantPath = (id) => `/grants/${encodeURIComponent(id)}`;

/** @param {string} id @returns {Promise<any>} */
export const readGrant = (id) => reviewApi("GET", grantPath(id));

/** Those in the list have no `state`. One that is suspended can come back, so it has not ended. @param {any} grant */
export const isInForce = ({ state = "in_force" }) => !(state in ENDINGS);

/** The conditions that the inbox itself writes are put back into words. @param {string} when */
function condition(when) {
  const limits = when.split(" && ").map((clause) => {
    const [, keys, most] = clause.match(LIMIT) ?? [];
    return keys && `${keys.replace(/[\W_]+/g, " ").trim()} is at most ${most}`;
  });
  return limits.every(Boolean) ? limits.join(" and ") : h("code", null, longText(when));
}

/** @param {any} grant */
export function grantTerms(grant) {
  const { uses, max_uses: most, granted_by: giver, granted_by_name: name } = grant;
  const agent = agentOf(grant);
  const isSuspended = isInForce(grant) && grant.suspended;
  const used = most ? `${uses} of ${most} used` : `${uses} used`;
  return [
    h(
      "p",
      null,
      grant.graph_exec_id ? ["In ", link("a", runPath(grant), {}, "one run")] : "In any run",
      agent ? [" of ", h("b", null, visible(agent))] : " that names no agent",
      grant.when ? [", where ", condition(grant.when)] : ", whatever the request holds",
    ),
    h(
      "p.line.wrapping",
      null,
      badge("neutral", null, used),
      isInForce(grant)
        ? badge("neutral", "clock", timeLeft(grant.expires_at))
        : badge("neutral", "stopped", ENDINGS[grant.state]),
      isSuspended && badge("warn", "warning", "Suspended"),
    ),
    isSuspended &&
      h(
        "p",
        null,
        "It approves nothing for now, since its giver was last seen without the group that let them give it.",
      ),
    h(
      "p.hint",
      null,
      "Given ",
      giver && ["by ", giver === session.user_id ? "you" : person({ user_id: giver, name }), " "],
      ago(grant.created_at),
      ", with ",
      link("a", reviewPath(grant.node_exec_id, "/history"), {}, "this review"),
    ),
  ];
}

/** For the page of a review that it approved. @param {{id: string}} props */
export function ApprovingGrant({ id }) {
  const feed = useFeed(() => readGrant(id), id);
  if (feed.error?.status === 404) return null;
  const terms = feed.value && h("div.card.entry", null, grantTerms(feed.value));
  return section(
    "The standing approval that approved it",
    h("div.stack", null, freshness(feed), terms),
    link("a", grantPath(id), {}, "See its uses"),
  );
}
