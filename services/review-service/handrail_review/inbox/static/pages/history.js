// Every review that the user may see, searched by the review service.

import { fill, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { addressQuery, setAddressQuery } from "../base/router.js";
import { afterTyping, iconButton, searchBox, switcher } from "../base/widgets.js";
import { PagedFeed } from "../data/feed.js";
import { reviews } from "../data/reviews.js";
import { visible } from "../payload/visible.js";
import { listEnd } from "./cards.js";
import { PAST_REVIEWS } from "./review-rows.js";
import { Rows } from "./rows.js";
import { split } from "./split.js";

const STATUSES = { "": "All", APPROVED: "Approved", REJECTED: "Rejected" };

const pagesOf = (query) => (cursor) => reviews.page({ ...query, cursor, limit: 50 });

export function historyPage(signal) {
  let query = { agent: addressQuery().agent };
  const rows = new Rows("/history", PAST_REVIEWS);
  const feed = new PagedFeed(pagesOf(query), { signal });

  function draw() {
    const found = feed.value?.items ?? [];
    rows.show(found.map((review) => reviews.get(review.node_exec_id) ?? review));
    view.element.classList.toggle("bare", !found.length);
  }

  function ask(changes) {
    query = { ...query, ...changes };
    feed.search(pagesOf(query));
  }

  function anyAgent() {
    fill(agent);
    setAddressQuery({});
    ask({ agent: undefined });
    search.lastChild.focus();
  }

  const nothing = () =>
    query.q || query.status || query.agent
      ? ["search", "No match", "No review fits this search."]
      : ["history", "No history yet", "Reviews stay here once they are decided."];
  const agent = h(
    "div.bar.tools",
    null,
    query.agent && [
      h("p.clipped", null, "Only the agent ", h("b", null, visible(query.agent))),
      h("span.push", null, iconButton("Show every agent", "cross", anyAgent)),
    ],
  );
  const search = searchBox(
    "Search history",
    afterTyping((q) => ask({ q })),
  );
  rows.scroller.append(listEnd(feed, nothing, "Show older"));
  for (const source of [reviews, feed]) source.addEventListener("change", draw, { signal });
  const view = split(
    rows,
    [
      h(
        "div.bar",
        null,
        h("h1", null, "History"),
        h(
          "span.push",
          null,
          switcher("Status", STATUSES, "", (status) => ask({ status })),
        ),
      ),
      h("div.bar.tools", null, search),
      agent,
      freshness(feed),
      rows.scroller,
    ],
    signal,
  );
  return view;
}
