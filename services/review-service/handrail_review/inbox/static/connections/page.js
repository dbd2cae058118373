// A person's own accounts at other services, which tools act with.

import { openDialog } from "../base/dialog.js";
import { count, h, joined } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed, useLayoutEffect, useState } from "../base/hooks.js";
import { singlePane } from "../base/panes.js";
import { go, link, place } from "../base/router.js";
import { dated } from "../base/time.js";
import { badge, button, empty, failure, notice } from "../base/widgets.js";
import { toolsApi } from "../data/api.js";
import { allPages } from "../data/pages.js";
import { justBefore, write } from "../data/writes.js";
import { excerpt, visible } from "../payload/visible.js";

/**
 * @typedef {object} Connection
 * @property {string} name
 * @property {string} provider
 * @property {string[]} scopes
 * @property {string[]} tools
 * @property {boolean} connected
 * @property {string | null} account
 * @property {string | null} connected_at
 * @property {boolean | null} revoked
 * @typedef {(news: unknown) => void} Tell
 */

const MOST_LISTED = 12;
const EVERY_MILLISECONDS = 15_000;
const INTRODUCTION =
  "Some tools act with your own account at another service. Agents never see your sign-in " +
  "there, and you can disconnect at any time.";
const NONE = ["link", "No connections", "No tool here acts with a person’s own account."];
const NOT_FOUND = ["search", "No such connection", "The link is wrong, or it has been removed."];

/** @param {string} name */
const pathOf = (name) => `/connections/${encodeURIComponent(name)}`;

/** @returns {Promise<Connection[]>} */
const readAll = () => allPages((cursor) => toolsApi("GET", "/connections", { query: { cursor } }));

/** @param {string} name */
const read = async (name) => (await readAll()).find((each) => each.name === name);

/** @param {unknown[]} words */
const success = (...words) => h("p.notice.good", { role: "status" }, h("span", null, words));

/** @param {string} name @param {import("../base/router.js").Filters} answer The provider's. */
async function finish(name, { code, state, iss, error }) {
  // Anyone can write such an address, so a provider's description of its error is not shown.
  if (!code) {
    const why = /^[a-z_]{1,40}$/.test(error ?? "")
      ? ` It said: ${error?.replaceAll("_", " ")}.`
      : "";
    return notice("warn", `The provider did not give access, so nothing has changed.${why}`);
  }
  const since = justBefore();
  await write(
    "your account is connected",
    () => toolsApi("POST", `${pathOf(name)}/finish`, { body: { code, state, iss } }),
    async () => Date.parse((await read(name))?.connected_at ?? "") >= since,
  );
  return success("Your account is connected. You can go back to the agent.");
}

/** @param {Connection} connection @param {Tell} tell */
function connect({ name }, tell) {
  toolsApi("POST", `${pathOf(name)}/start`, { body: {} }).then(
    (/** @type {{authorize_url: string}} */ started) => location.assign(started.authorize_url),
    (/** @type {Error} */ error) => tell(failure(error)),
  );
}

/** @param {Connection} connection @param {Tell} tell */
function openDisconnectDialog({ name, provider }, tell) {
  async function submit() {
    const { revoked } = await write(
      "your account is disconnected",
      () => toolsApi("DELETE", pathOf(name)),
      () => read(name).then((after) => (after?.connected ? undefined : after)),
    );
    const said = "Your account is disconnected.";
    const doubt = [
      visible(provider),
      " did not confirm it, so remove Handrail’s access there too.",
    ];
    tell(revoked ? success(said) : notice("warn", said, " ", doubt));
  }
  const body = h(
    "p",
    null,
    "Tools can no longer act with it. Calls that wait to use it will not run.",
  );
  const title = ["Disconnect ", visible(name), "?"];
  openDialog({ title, body, action: "Disconnect", kind: "danger", submit });
}

/** @param {string} label @param {string[]} names */
const listed = (label, names) =>
  names.length > 0 &&
  h(
    "p.hint",
    null,
    label,
    joined(names.slice(0, MOST_LISTED).map((name) => h("code", null, excerpt(name, 120)))),
    names.length > MOST_LISTED && ` and ${count(names.length - MOST_LISTED, "other")}`,
  );

/** @param {Connection} connection @param {Tell} tell */
function card(connection, tell) {
  const { name, provider, connected, account, connected_at: at } = connection;
  const id = `connection-${encodeURIComponent(name)}`;
  const state = connected
    ? badge("good", "approved", "Connected")
    : badge("neutral", null, "No account yet");
  const [label, act] = connected ? ["Disconnect", openDisconnectDialog] : ["Connect", connect];
  const looks = { kind: connected ? "plain" : "primary", "aria-describedby": id };
  return h(
    "li.card.entry",
    { key: name },
    h("div.line", null, h("h2", { id }, visible(name)), state),
    h("p", null, account ? h("b", null, visible(account)) : "Your account", [
      " at ",
      visible(provider),
      connected && at && [", since ", dated(at)],
    ]),
    listed("Used by ", connection.tools),
    listed("Asks for ", connection.scopes),
    h(
      "p",
      null,
      button(label, () => act(connection, tell), looks),
    ),
  );
}

export function ConnectionsPage() {
  const { id, filters } = place();
  const feed = useFeed(readAll, null, EVERY_MILLISECONDS);
  const [news, setNews] = useState(/** @type {unknown} */ (null));
  /** @type {Tell} */
  const tell = (news) => void feed.refresh().then(() => setNews(news));

  useLayoutEffect(() => {
    if (id === null || !(filters.code || filters.error)) return setNews(null);
    // The code must stay out of the history, and is good only once.
    go(pathOf(id), { replace: true });
    setNews(h("p.notice.info", { role: "status" }, "Connecting…"));
    finish(id, filters).catch(failure).then(tell);
  }, [id]);

  const shown = feed.value?.filter(({ name }) => id === null || name === id);
  return singlePane(
    "Connections",
    id !== null && link("a", "/connections", {}, "See all"),
    h("p.muted", null, INTRODUCTION),
    news,
    freshness(feed),
    h(
      "ul.stack",
      { tabindex: -1 },
      shown?.map((each) => card(each, tell)),
    ),
    shown?.length === 0 && empty(id === null ? NONE : NOT_FOUND),
  );
}
