// Confirming votes on one review or several. The digest sent is that of the payload shown.

import { labelled } from "../base/controls.js";
import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { settings } from "../base/router.js";
import { notice, toast } from "../base/widgets.js";
import { hasCounted, reviews } from "../data/reviews.js";
import { causeInWords, causesOf, isRefusal } from "../edit/check.js";
import { overtaken } from "./overtaken.js";

/**
 * @typedef {object} Ballot
 * @property {any[]} seen The reviews, as they are shown.
 * @property {boolean} approved
 * @property {boolean} [revise] The rejection asks the agent to try again.
 * @property {unknown} title
 * @property {string} action
 * @property {unknown} above
 * @property {unknown} body
 * @property {{text: string, keep: (text: string) => void}} note What is typed and not yet sent.
 * @property {(review: any) => unknown} nameOf For the start of a sentence.
 * @property {(fields: Record<string, string>) => object} [terms] What each vote holds besides.
 * @property {() => void} done
 * @property {AbortSignal} [signal] Until when a vote whose answer was lost is looked out for.
 */

/** @param {Ballot} ballot */
function noteField({ approved, revise, note, seen }) {
  const box = h("textarea.note", {
    name: "note",
    defaultValue: note.text,
    autofocus: !approved,
    oninput: (event) => note.keep(event.target.value),
  });
  if (approved) return labelled("Note (optional)", box);
  if (revise)
    return labelled(
      "What should change",
      box,
      "This request does not run. The agent is told to try again, with your note.",
    );
  return labelled(
    "Reason",
    box,
    `${seen.length > 1 ? "Each" : "The"} agent is told this, and may try another way.`,
  );
}

/** @param {Ballot} ballot */
export function confirmVotes(ballot) {
  const { seen, approved, revise, title, action, nameOf, terms } = ballot;
  /** The votes of a try whose answer was lost. @type {any[] | null} */
  let unanswered = null;
  const askedAfter = new Set();

  /** @param {Record<string, string>} fields */
  async function submit(fields) {
    if ([...fields.note].length > settings.maxMessageLength)
      throw new Error(`Your message is over ${count(settings.maxMessageLength, "character")}.`);
    const message = fields.note.trim() || undefined;
    if (revise && !message) throw new Error("Say what the agent should change.");
    const vote = { approved, message, revise: revise || undefined, ...terms?.(fields) };
    const votes = seen.map(({ node_exec_id, digest }) => ({ node_exec_id, digest, ...vote }));
    try {
      await reviews.decide(votes);
    } catch (/** @type {any} */ error) {
      if (error.lost) {
        unanswered = votes;
        reviews.addEventListener("change", watch, { signal: ballot.signal ?? dialog.closed });
      }
      // What changed while the vote was under way has turned out to be others' doing.
      reviews.dispatchEvent(new Event("change"));
      throw isRefusal(error)
        ? new Error(causesOf(seen[0], error, null).map(causeInWords).join(" "))
        : error;
    }
    finish();
  }

  function finish() {
    unanswered = null;
    dialog.close();
    ballot.done();
  }

  function watch() {
    if (seen.some((review) => reviews.isDeciding(review.node_exec_id))) return;
    const now = seen.map((review) => reviews.get(review.node_exec_id));
    if (unanswered?.every((vote, index) => now[index] && hasCounted(vote, now[index])))
      return finish();
    const review = seen.find((each) => overtaken(each, approved));
    if (!review || dialog.closed.aborted) return;
    // The dialog would go on showing what has been erased.
    const erased = now.find((each) => each?.erased);
    if (erased) {
      dialog.close();
      return toast(nameOf(erased), " has been erased.");
    }
    // The list forgets a review that has stopped waiting, without learning whether it was erased.
    const forgotten = seen.find((each, index) => !now[index] && !askedAfter.has(each));
    if (forgotten) {
      askedAfter.add(forgotten);
      reviews.fetch(forgotten.node_exec_id).catch(() => {});
    }
    dialog.block(
      notice("warn", nameOf(review), ` ${overtaken(review, approved)} What you typed is kept.`),
    );
  }

  // A note from an earlier try comes first, or it could be sent unseen.
  const isNoteFirst = !approved || ballot.note.text !== "";
  const body = [
    ballot.above,
    isNoteFirst && noteField(ballot),
    ballot.body,
    !isNoteFirst && noteField(ballot),
  ];
  const dialog = openDialog({
    title,
    action,
    kind: approved || revise ? "primary" : "danger",
    body,
    submit,
  });
  // Not `watch` itself, which may be added for longer.
  reviews.addEventListener("change", () => watch(), { signal: dialog.closed });
  watch();
  return dialog;
}
