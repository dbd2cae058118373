// Every review that the user may see, searched by the review service.

import { fill, h } from "../base/dom.js";
import { button, empty, failure, searchBox, switcher } from "../base/widgets.js";
import { reviews } from "../data/reviews.js";
import { Rows } from "./rows.js";
import { split } from "./split.js";

const TYPING_MILLISECONDS = 200;
const STATUSES = { "": "All", APPROVED: "Approved", REJECTED: "Rejected" };

export function historyPage(signal) {
  const rows = new Rows("/history");
  const end = h("div.list-end");
  let [query, found, typing] = [{}, [], null];

  const draw = () => rows.show(found.map((review) => reviews.get(review.node_exec_id) ?? review));

  async function load(cursor) {
    const asked = query;
    fill(end, "Loading…");
    try {
      const page = await reviews.page({ ...asked, cursor, limit: 50 });
      if (asked !== query) return;
      found = [...(cursor ? found : []), ...page.items];
      draw();
      const nothing =
        asked.q || asked.status
          ? ["search", "No match", "No review fits this search."]
          : ["history", "No history yet", "Reviews stay here once they are decided."];
      fill(
        end,
        page.next_cursor
          ? button("Show older", () => load(page.next_cursor))
          : !found.length && empty(...nothing),
      );
    } catch (error) {
      if (asked === query) fill(end, failure(error));
    }
  }

  function ask(changes, delay) {
    query = { ...query, ...changes };
    clearTimeout(typing);
    typing = setTimeout(load, delay);
  }

  reviews.addEventListener("change", draw, { signal });
  load();
  return split(
    rows,
    [
      h(
        "div.bar",
        null,
        h("h1", null, "History"),
        h(
          "span.push",
          null,
          switcher("Status", STATUSES, "", (status) => ask({ status }, 0)),
        ),
      ),
      h(
        "div.bar.tools",
        null,
        searchBox("Search history", (q) => ask({ q }, TYPING_MILLISECONDS)),
      ),
      h("div.scroller", null, rows.element, end),
    ],
    signal,
  );
}
