// For admins: tool calls that may or may not have happened, and recording which.

import { openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { link, reviewPath } from "../base/router.js";
import { ago } from "../base/time.js";
import { button, labelled, toast } from "../base/widgets.js";
import { toolsApi } from "../data/api.js";
import { PagedFeed } from "../data/feed.js";
import { card as fieldsCard } from "../payload/fields.js";
import { longText, visible } from "../payload/visible.js";
import { cardList, singlePane } from "./cards.js";

function card(operation, reload) {
  const { operation_id: id, result } = operation;
  const title = () => [visible(operation.tool_name), " for ", visible(operation.user_id)];

  function settle(status, words) {
    const note = h("textarea.note", { autofocus: true });
    async function submit() {
      const body = { status, message: note.value.trim() || undefined };
      await toolsApi("POST", `/operations/${encodeURIComponent(id)}/settle`, { body });
      toast("Recorded");
      reload();
    }
    const body = [
      h("p", null, title(), ". This only keeps a record; nothing is run again."),
      labelled("How do you know?", note),
    ];
    openDialog({ title: `Record that ${words}?`, body, action: "Record", submit });
  }

  return [
    h(
      "div.line",
      null,
      h("h2", null, title()),
      h("span.push.hint", null, ago(operation.started_at ?? operation.created_at)),
    ),
    result && h("p.muted", null, longText(JSON.parse(result.output).message)),
    operation.arguments && fieldsCard(operation.arguments),
    h(
      "p.hint",
      null,
      "Operation ",
      visible(id),
      operation.reviewed && [" · ", link("a", reviewPath(id), { page: "/history" }, "its review")],
    ),
    h(
      "div.line",
      null,
      button("It happened", () => settle("succeeded", "it happened"), { symbol: "check" }),
      button("It did not happen", () => settle("failed", "it did not happen"), { symbol: "cross" }),
    ),
  ];
}

export function unknownPage(signal) {
  const feed = new PagedFeed(
    (cursor) => toolsApi("GET", "/operations", { query: { status: "unknown", cursor } }),
    { signal },
  );
  const list = cardList({
    feed,
    nothing: ["check", "Nothing to settle", "Every call has a known outcome."],
    key: (operation) => operation.operation_id,
    card: (operation) => card(operation, () => feed.refresh()),
  });
  const introduction =
    "These calls were started, but a crash or a time-out hid how they ended. Look in the system that each one acts on, then record what you find.";
  return { element: singlePane("Unknown outcomes", h("p.muted", null, introduction), list) };
}
