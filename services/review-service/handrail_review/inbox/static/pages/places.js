// The places in the navigation, and who is offered each. The server's `PATHS` lists them too.

import { hasPersonalKeys } from "../agents/keys.js";
import { myKeysPage } from "../agents/my-keys.js";
import { agentsPage } from "../agents/page.js";
import { readsAll } from "../data/session.js";
import { reportsPage } from "../reports/page.js";
import { grantsPage } from "./grants.js";
import { historyPage } from "./history.js";
import { runsPage } from "./runs.js";
import { unknownPage } from "./unknown.js";
import { waitingPage } from "./waiting.js";

/**
 * @typedef {object} Place
 * @property {string} path
 * @property {string} name
 * @property {string} symbol
 * @property {(signal: AbortSignal) => {element: Element, open?: (id: string | null) => void}} build
 * @property {() => boolean} [isFor] Without it, the place is for everyone.
 */

/** @type {Place[]} */
export const PLACES = [
  { path: "/", name: "Inbox", symbol: "inbox", build: waitingPage },
  { path: "/history", name: "History", symbol: "history", build: historyPage },
  { path: "/runs", name: "Runs", symbol: "runs", build: runsPage },
  { path: "/grants", name: "Standing approvals", symbol: "repeat", build: grantsPage },
  {
    path: "/unknown",
    name: "Unknown outcomes",
    symbol: "question",
    build: unknownPage,
    isFor: readsAll,
  },
  { path: "/agents", name: "Agents", symbol: "agent", build: agentsPage, isFor: readsAll },
  { path: "/reports", name: "Reports", symbol: "chart", build: reportsPage, isFor: readsAll },
  { path: "/keys", name: "My keys", symbol: "key", build: myKeysPage, isFor: hasPersonalKeys },
];
