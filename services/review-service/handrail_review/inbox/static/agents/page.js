// For admins and auditors: what each agent is doing, its keys, and stopping it.

import { addressSearch } from "../base/controls.js";
import { count, h } from "../base/dom.js";
import {
  useAfterTyping,
  useChanges,
  useFeed,
  useId,
  useListener,
  usePages,
} from "../base/hooks.js";
import { icon } from "../base/icons.js";
import { part, singlePane } from "../base/panes.js";
import { link, place, withQuery } from "../base/router.js";
import { ago } from "../base/time.js";
import { badge, button, Fold } from "../base/widgets.js";
import { api } from "../data/api.js";
import { mayOperate } from "../data/session.js";
import { cardList } from "../lists/cards.js";
import { visible } from "../payload/visible.js";
import { underWayPath } from "../runs/filters.js";
import { keyList, madeBy, readKeys } from "./keys.js";
import { openNewKeyDialog } from "./new-key.js";
import { openLiftDialog, openStopDialog } from "./stop.js";
import { StopList } from "./stop-list.js";
import { isSame, stops } from "./stops.js";

/**
 * @typedef {object} Agent
 * @property {string} agent
 * @property {string | null} owner
 * @property {number} runs_under_way
 * @property {number} reviews_waiting
 * @property {number} active_keys
 * @property {string | null} last_active_at
 */

const PAGE_SIZE = 50;

/** @param {{agent: Agent, refreshAgents: () => unknown}} props */
function Keys({ agent: { agent, owner }, refreshAgents }) {
  const feed = useFeed(() => readKeys(agent), agent);
  function changed() {
    feed.refresh();
    refreshAgents();
  }
  const create = () => openNewKeyDialog({ agent, changed });
  return h(
    "div.stack",
    null,
    keyList(feed, { title: madeBy, changed }),
    mayOperate() && !owner && h("div", null, button("Add a key", create)),
  );
}

/** @param {{agent: Agent, refreshAgents: () => unknown}} props */
function AgentCard({ agent, refreshAgents }) {
  const {
    agent: name,
    owner,
    runs_under_way: runs,
    reviews_waiting: waiting,
    active_keys: keys,
    last_active_at: at,
  } = agent;
  // Naming the owner of a personal key keeps the stop's banner off everyone else's page.
  const scope = { agent: name, user_id: owner };
  const [id, own] = [useId(), stops.inForce.find((each) => isSame(each, scope))];
  const stop = own
    ? button("Lift", () => openLiftDialog(own), { "aria-describedby": id })
    : button("Stop", () => openStopDialog(scope), { "aria-describedby": id, symbol: "stopped" });

  /** @param {string} symbol @param {unknown} words */
  const doing = (symbol, words) => h("li.line", null, icon(symbol), words);
  const waitingPath = withQuery("/history", { agent: name, status: "WAITING" });
  return [
    h(
      "div.with-action",
      null,
      h(
        "div.line",
        null,
        h("h3", { id }, visible(name)),
        owner && badge("neutral", null, "Personal"),
        stops.covering(scope) && badge("bad", "stopped", "Stopped"),
      ),
      mayOperate() && stop,
    ),
    h(
      "ul.doing",
      null,
      doing(
        "runs",
        link(runs ? "a" : "a.muted", underWayPath(name), {}, `${count(runs, "run")} under way`),
      ),
      doing(
        "inbox",
        link(waiting ? "a" : "a.muted", waitingPath, {}, `${count(waiting, "review")} waiting`),
      ),
      doing("clock", h("span", null, at ? ["Active ", ago(at)] : "Not active yet")),
    ),
    h(Fold, {
      title: keys ? count(keys, "active key") : "No active key",
      content: h(Keys, { agent, refreshAgents }),
    }),
  ];
}

export function AgentsPage() {
  const q = useAfterTyping(place().filters.q);
  const feed = usePages(
    (cursor) => api("GET", "/agents", { query: { q, cursor, limit: PAGE_SIZE } }),
    q,
  );
  const refreshAgents = () => feed.refresh();
  // A stop withdraws reviews, so the counts change with it.
  useListener(useChanges(stops), "change", refreshAgents);

  const actions = mayOperate() && [
    button("Stop everything", () => openStopDialog({}), { symbol: "stopped" }),
    button("New key", () => openNewKeyDialog({ changed: refreshAgents }), { kind: "primary" }),
  ];
  const nothing = q
    ? ["search", "No match", "No agent has that in its name."]
    : ["agent", "No agents yet", "An agent appears here once it has a key, a run or a review."];
  const list = cardList(feed, {
    nothing,
    kind: "agent",
    keyOf: (/** @type {Agent} */ { agent }) => agent,
    draw: (agent) => h(AgentCard, { agent, refreshAgents }),
  });
  return singlePane(
    "Agents",
    actions,
    (stops.inForce.length > 0 || stops.feed.error) &&
      part("Stops in force", h(StopList, { isListed: () => true })),
    part("All agents", list, addressSearch("Find an agent")),
  );
}
