// Standing approvals: seeing and revoking them.

import { openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { inWords } from "../base/names.js";
import { link, reviewPath, runPath } from "../base/router.js";
import { ago, timeLeft } from "../base/time.js";
import { badge, button, toast } from "../base/widgets.js";
import { reviewApi } from "../data/api.js";
import { PagedFeed } from "../data/feed.js";
import { allPages } from "../data/pages.js";
import { agentOf } from "../data/reviews.js";
import { readsAll, session } from "../data/session.js";
import { write } from "../data/writes.js";
import { longText, visible } from "../payload/visible.js";
import { whom } from "./asked-by.js";
import { cardList, singlePane } from "./cards.js";

const PAGE_SIZE = 100;
const LIMIT = /^data\["(\w+)"\] <= (-?[\d.]+)$/;

/** The conditions that the inbox itself writes are put back into words. */
function condition(when) {
  const limits = when.split(" && ").map((clause) => clause.match(LIMIT));
  if (!limits.every(Boolean)) return h("code", null, longText(when));
  return limits
    .map(([, key, most]) => `${key.replaceAll("_", " ")} is at most ${most}`)
    .join(" and ");
}

function card(grant, reload) {
  const title = () => [visible(inWords(grant.node_id)), " for ", whom(grant.user_id)];
  const mayRevoke = session.is_admin || [grant.user_id, grant.granted_by].includes(session.user_id);
  const agent = agentOf(grant);
  async function submit() {
    await write(
      "it is revoked",
      () => reviewApi("DELETE", `/grants/${encodeURIComponent(grant.id)}`),
      async () => (await allPages(fetchPage)).every(({ id }) => id !== grant.id),
    );
    toast("Revoked");
    reload();
  }
  const covered = [visible(grant.node_id), " for ", whom(grant.user_id)];
  const body = h("p", null, "Later requests of ", covered, " will wait for a person again.");
  const revoke = () =>
    openDialog({
      title: "Revoke this standing approval?",
      body,
      action: "Revoke",
      kind: "danger",
      submit,
    });
  const used = grant.max_uses ? `${grant.uses} of ${grant.max_uses} used` : `${grant.uses} used`;
  return [
    h(
      "div.line",
      null,
      h("h2", null, title()),
      mayRevoke && h("span.push", null, button("Revoke", revoke)),
    ),
    h(
      "p",
      null,
      grant.graph_exec_id ? ["In ", link("a", runPath(grant), {}, "one run")] : "In any run",
      agent ? [" of ", h("b", null, visible(agent))] : " that names no agent",
      grant.when ? [", where ", condition(grant.when)] : ", whatever the request holds",
    ),
    h(
      "p.line",
      null,
      badge("neutral", null, used),
      badge("neutral", "clock", timeLeft(grant.expires_at)),
    ),
    h(
      "p.hint",
      null,
      "Given ",
      grant.granted_by && ["by ", whom(grant.granted_by), " "],
      ago(grant.created_at),
      ", with ",
      link("a", reviewPath(grant.node_exec_id), { page: "/history" }, "this review"),
    ),
  ];
}

async function fetchPage(page = 1) {
  const items = await reviewApi("GET", "/grants", {
    query: { page, page_size: PAGE_SIZE, all: readsAll() },
  });
  return { items, next_cursor: items.length === PAGE_SIZE && page + 1 };
}

export function grantsPage(signal) {
  const feed = new PagedFeed(fetchPage, { signal });
  const list = cardList({
    feed,
    nothing: [
      "repeat",
      "No standing approvals",
      "You can give one while approving a request, where its policy allows that.",
    ],
    key: (grant) => grant.id,
    card: (grant) => card(grant, () => feed.refresh()),
  });
  const introduction =
    "Requests that one of these covers are approved without asking. Each use is kept in the history.";
  return { element: singlePane("Standing approvals", h("p.muted", null, introduction), list) };
}
