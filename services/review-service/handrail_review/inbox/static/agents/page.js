// For admins and auditors: what each agent is doing, its keys, and stopping it.

import { count, fill, h, keyed, newId, region } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { icon } from "../base/icons.js";
import { link, settings } from "../base/router.js";
import { ago } from "../base/time.js";
import { afterTyping, badge, button, searchBox } from "../base/widgets.js";
import { service } from "../data/api.js";
import { Feed, PagedFeed } from "../data/feed.js";
import { listEnd } from "../pages/cards.js";
import { mayOperate, operatorPane, part } from "../pages/parts.js";
import { visible } from "../payload/visible.js";
import { keyList, madeBy, readKeys } from "./keys.js";
import { openNewKeyDialog } from "./new-key.js";
import { openLiftDialog, openStopDialog } from "./stop.js";
import { stopList } from "./stop-list.js";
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
const agentsApi = service(`${settings.prefix}/api/agents`);

/**
 * An agent's keys, which are read only while they are unfolded.
 * @param {Agent} agent
 * @param {() => unknown} refreshAgents
 * @param {AbortSignal} signal
 */
function keysFold({ agent, owner }, refreshAgents, signal) {
  const [summary, body] = [h("summary"), h("div.stack")];
  let folding = new AbortController();

  function content() {
    const until = AbortSignal.any([signal, folding.signal]);
    const feed = new Feed(() => readKeys(agent), { signal: until });
    function changed() {
      feed.refresh();
      refreshAgents();
    }
    const create = () => openNewKeyDialog({ agent, changed });
    return [
      keyList(feed, { title: madeBy, changed }),
      mayOperate() && !owner && h("div", null, button("Add a key", create)),
    ];
  }

  function ontoggle() {
    folding.abort();
    folding = new AbortController();
    fill(body, element.open && content());
  }
  const element = h("details.fold", { ontoggle }, summary, body);
  return { element, summary, close: () => folding.abort() };
}

/**
 * It is updated in place, so that a busy agent takes nobody's focus and closes no fold.
 * @param {Agent} first
 * @param {() => unknown} refreshAgents
 * @param {AbortSignal} signal
 */
function agentCard(first, refreshAgents, signal) {
  // Naming the owner of a personal key keeps the stop's banner off everyone else's page.
  const scope = { agent: first.agent, user_id: first.owner };
  const query = new URLSearchParams({ agent: first.agent });
  const [runs, waiting] = [link("a", `/runs?${query}`, {}), link("a", `/history?${query}`, {})];
  const [state, activity] = [h("span.line"), h("span")];
  const [showState, showActivity] = [region(state), region(activity)];
  const keys = keysFold(first, refreshAgents, signal);
  const name = h("h3", { id: newId() }, visible(first.agent));
  const ownStop = () => stops.inForce.find((each) => isSame(each, scope));
  function stopOrLift() {
    const own = ownStop();
    return own ? openLiftDialog(own) : openStopDialog(scope);
  }
  const stop = button(null, stopOrLift, { "aria-describedby": name.id });
  const showAction = region(stop);

  /** @param {Agent} agent */
  function update({ last_active_at: at, ...agent }) {
    const isStopped = Boolean(stops.covering(scope));
    showState(isStopped, () => isStopped && badge("bad", "stopped", "Stopped"));
    showAction(Boolean(ownStop()), () => (ownStop() ? "Lift" : [icon("stopped"), "Stop"]));
    showActivity(at, () => (at ? ["Active ", ago(at)] : "Not active yet"));
    fill(runs, `${count(agent.runs_under_way, "run")} under way`);
    fill(waiting, `${count(agent.reviews_waiting, "review")} waiting`);
    runs.classList.toggle("muted", !agent.runs_under_way);
    waiting.classList.toggle("muted", !agent.reviews_waiting);
    fill(
      keys.summary,
      agent.active_keys ? count(agent.active_keys, "active key") : "No active key",
    );
  }

  const fact = (/** @type {string} */ symbol, /** @type {Element} */ words) =>
    h("li.line", null, icon(symbol), words);
  const element = h(
    "li.card.entry.agent",
    null,
    h(
      "div.with-action",
      null,
      h("div.line", null, name, first.owner && badge("neutral", null, "Personal"), state),
      mayOperate() && stop,
    ),
    h("ul.doing", null, fact("runs", runs), fact("inbox", waiting), fact("clock", activity)),
    keys.element,
  );
  return { element, update, close: keys.close };
}

/** @param {PagedFeed<Agent>} feed @param {AbortSignal} signal */
function agentList(feed, signal) {
  const list = h("ul.stack", { tabindex: -1 });
  /** @type {Map<string, ReturnType<typeof agentCard>>} */
  const cards = new Map();
  const nameOf = (/** @type {Agent} */ { agent }) => agent;

  /** @param {Agent} agent */
  function newCard(agent) {
    const card = agentCard(agent, () => feed.refresh(), signal);
    cards.set(agent.agent, card);
    return card.element;
  }
  const show = keyed(list, { key: nameOf, version: nameOf, draw: newCard });

  function draw() {
    const agents = feed.value?.items ?? [];
    const shown = show(agents);
    for (const agent of agents) cards.get(agent.agent)?.update(agent);
    for (const [name, card] of cards) {
      if (shown.has(name)) continue;
      card.close();
      cards.delete(name);
    }
  }
  for (const source of [feed, stops]) source.addEventListener("change", draw, { signal });
  return list;
}

/** @param {AbortSignal} signal */
export function agentsPage(signal) {
  let sought = "";
  /** @type {import("../data/feed.js").FetchPage<Agent>} */
  const fetchPage = (cursor) =>
    agentsApi("GET", "", { query: { q: sought, cursor, limit: PAGE_SIZE } });
  const feed = new PagedFeed(fetchPage, { signal });

  const search = afterTyping((/** @type {string} */ text) => {
    sought = text;
    feed.search(fetchPage);
  });
  const nothing = () =>
    sought
      ? ["search", "No match", "No agent has that in its name."]
      : ["agent", "No agents yet", "An agent appears here once it has a key, a run or a review."];

  const list = agentList(feed, signal);
  // Before the list of stops listens, so that the focus can leave the last one before it goes.
  stops.addEventListener("change", showStops, { signal });
  const inForce = part("Stops in force", stopList(signal));
  function showStops() {
    const isNone = !stops.inForce.length && !stops.feed.error;
    if (isNone && inForce.contains(document.activeElement)) list.focus();
    inForce.hidden = isNone;
  }
  // A stop withdraws reviews, so the counts change with it.
  stops.addEventListener("change", () => feed.refresh(), { signal });
  showStops();

  const actions = mayOperate() && [
    button("Stop everything", () => openStopDialog({}), { symbol: "stopped" }),
    button("New key", () => openNewKeyDialog({ changed: () => feed.refresh() }), {
      kind: "primary",
    }),
  ];
  const agents = [freshness(feed), list, listEnd(feed, nothing)];
  const all = part("All agents", h("div.stack", null, agents), searchBox("Find an agent", search));
  return { element: operatorPane("Agents", actions, inForce, all) };
}
