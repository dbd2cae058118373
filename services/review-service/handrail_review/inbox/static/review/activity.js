// What has happened to a review: the request, the votes, and what came of it.

import { h } from "../base/dom.js";
import { ago } from "../base/time.js";
import { person } from "../base/widgets.js";
import { agentOf, isQuestion, isWaiting } from "../data/reviews.js";
import { Shape } from "../payload/schema.js";
import { keyName, longText, visible } from "../payload/visible.js";
import { ending, isOverdue, OUTCOMES, OVERDUE, reviewStatus, step } from "./status.js";

const who = (user) => h("b", null, user.user_id === null ? "A reviewer" : person(user));
const quote = (message) => message && h("blockquote", null, longText(message));

function edited(review, edit) {
  const shape = new Shape(review.edit_schema);
  const names = edit.fields.map((key, index) => [index > 0 && ", ", keyName(key, shape.titleOf(key))]);
  const what = isQuestion(review) ? " answered" : [" edited ", names.length ? names : "the request"];
  // While the editor's vote stands, the note is shown with that.
  const hasVote = review.votes.some((vote) => vote.voted_at === edit.edited_at);
  const content = [who(edit), what, !hasVote && quote(edit.message)];
  return step(["info", "edit"], content, ago(edit.edited_at));
}

function voted(review, vote) {
  const [look, verb] = vote.approved
    ? [["good", "check"], isQuestion(review) ? " stood by this answer" : " approved"]
    : review.revise
      ? [["info", "undo"], " sent it back"]
      : [["bad", "cross"], " rejected"];
  const giver = vote.on_behalf_of && who({ user_id: vote.on_behalf_of, name: vote.on_behalf_of_name });
  const how = [giver && [" in the place of ", giver], vote.via === "slack" && " in Slack"];
  return step(look, [who(vote), verb, how, quote(vote.message)], ago(vote.voted_at));
}

const reported = ({ status, message, reported_at: at }, preface) =>
  step(OUTCOMES[status], [preface, h("b", null, OUTCOMES[status][2]), quote(message)], at && ago(at));

function whatCameOfIt(review) {
  if (isOverdue(review)) return reported({ status: "unknown", message: OVERDUE });
  if (review.outcome) return reported(review.outcome);
  const isAwaited = review.status === "APPROVED" && !isQuestion(review);
  const words = h("span.muted", null, "The agent has not reported what came of it");
  return isAwaited && step(["neutral", "clock"], words);
}

export function activity(review) {
  const { late_report: late, resolution } = review;
  const agent = agentOf(review) ? h("b", null, visible(agentOf(review))) : "An agent";
  const asked = [agent, " asked on behalf of ", who({ user_id: review.user_id })];
  // An edit voids the votes, so those that stand came after every edit.
  const edits = (review.edits ?? []).map((edit) => edited(review, edit));
  const votes = review.votes.map((vote) => voted(review, vote));
  const automatic = !isWaiting(review) && resolution !== "reviewer";
  return h(
    "ol.steps",
    null,
    step(["neutral", "inbox"], asked, ago(review.created_at)),
    edits,
    votes,
    automatic &&
      step(
        reviewStatus(review),
        [ending(review), quote(review.review_message)],
        ago(review.reviewed_at),
      ),
    whatCameOfIt(review),
    late && reported(late, "Reported after it was settled: "),
  );
}
