// The parts of a review's page that only show it.

import { h } from "../base/dom.js";
import { inWords } from "../base/names.js";
import { ago, timeLeft } from "../base/time.js";
import { badge, fact, notice, Person } from "../base/widgets.js";
import { agentOf, approvals, isWaiting, titleOf } from "../data/reviews.js";
import { card } from "../payload/fields.js";
import { longText, visible } from "../payload/visible.js";
import { panel } from "./stages.js";
import { outcomeOf, OUTCOMES, reviewStatus } from "./status.js";

const MOST_PIPS = 8;
const OUTCOME_BADGES = {
  succeeded: "Carried out",
  failed: "Failed",
  cancelled: "Not carried out",
  unknown: "Outcome unknown",
};

function votes(review) {
  const given = approvals(review);
  const length = review.quorum <= MOST_PIPS ? review.quorum : 0;
  const pips = Array.from({ length }, (_, index) => h(index < given ? "span.given" : "span"));
  return [h("span.pips", null, pips), `${given} of ${review.quorum}`];
}

export function heading(review) {
  const byPeople = isWaiting(review) || review.resolution === "reviewer";
  const [agent, action] = [agentOf(review), inWords(review.node_id)];
  const next = isWaiting(review) && panel(review.stages?.[review.stage - 1]);
  const [tone, symbol] = OUTCOMES[outcomeOf(review)] ?? [];
  const came = OUTCOME_BADGES[outcomeOf(review)];
  return [
    h("h2", { tabindex: -1 }, longText(titleOf(review), { characters: 200, lines: 3 })),
    h(
      "p.line",
      null,
      badge(...reviewStatus(review)),
      came && badge(tone, symbol, came),
      h("span", null, "Asked ", ago(review.created_at)),
    ),
    h(
      "dl.facts",
      null,
      agent && fact("Agent", visible(agent)),
      fact("Requested for", h(Person, { id: review.user_id, hasAvatar: true })),
      action !== titleOf(review) && fact("Action", visible(action)),
      next && fact("Waiting for", h("span", null, next)),
      byPeople && fact("Approvals", votes(review)),
      isWaiting(review) &&
        review.stages?.length > 1 &&
        fact("Stage", `${review.stage} of ${review.stages.length}`),
      isWaiting(review) && review.expires_at && fact("Deadline", timeLeft(review.expires_at)),
      review.policy && fact("Policy", visible(review.policy)),
    ),
  ];
}

export const lateReport = ({ late_report: report }) =>
  report &&
  notice(
    "warn",
    "After an admin had settled this, a report came that disagrees: ",
    h("b", null, OUTCOMES[report.status][2]),
    ". Look again in the system that it acts on.",
  );

export function references(review) {
  const ids = {
    graph: review.graph_id,
    run: review.graph_exec_id,
    review: review.node_exec_id,
    digest: review.digest,
  };
  return h(
    "details.fold",
    null,
    h("summary", null, "References"),
    card(new Map(Object.entries(ids).filter(([, id]) => id))),
  );
}
