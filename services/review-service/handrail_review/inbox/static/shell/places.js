// The pages in the navigation, and who is offered each. The server's `PATHS` lists them too.

import { hasPersonalKeys } from "../agents/keys.js";
import { MyKeysPage } from "../agents/my-keys.js";
import { AgentsPage } from "../agents/page.js";
import { BudgetsPage } from "../budgets/page.js";
import { ConnectionsPage } from "../connections/page.js";
import { readsAll, session } from "../data/session.js";
import { GrantsPage } from "../grants/page.js";
import { HistoryPage } from "../history/page.js";
import { PeoplePage } from "../people/page.js";
import { SettingsPage } from "../people/settings.js";
import { ReportsPage } from "../reports/page.js";
import { RunsPage } from "../runs/page.js";
import { UnknownPage } from "../unknown/page.js";
import { WaitingPage } from "../waiting/page.js";

/**
 * @typedef {object} Page
 * @property {string} path
 * @property {string} name
 * @property {string} symbol
 * @property {() => unknown} View
 * @property {() => boolean} [isFor] Without it, the page is for everyone.
 */

const isAdmin = () => Boolean(session.is_admin);
const mayDecide = () => Boolean(session.may_decide);

/** @type {Page[]} */
export const PAGES = [
  { path: "/", name: "Inbox", symbol: "inbox", View: WaitingPage },
  { path: "/history", name: "History", symbol: "history", View: HistoryPage },
  { path: "/runs", name: "Runs", symbol: "runs", View: RunsPage },
  { path: "/grants", name: "Standing approvals", symbol: "repeat", View: GrantsPage },
  {
    path: "/unknown",
    name: "Unknown outcomes",
    symbol: "question",
    View: UnknownPage,
    isFor: readsAll,
  },
  { path: "/agents", name: "Agents", symbol: "agent", View: AgentsPage, isFor: readsAll },
  { path: "/budgets", name: "Budgets", symbol: "coins", View: BudgetsPage, isFor: readsAll },
  { path: "/reports", name: "Reports", symbol: "chart", View: ReportsPage, isFor: readsAll },
  { path: "/people", name: "People", symbol: "people", View: PeoplePage, isFor: isAdmin },
  { path: "/keys", name: "My keys", symbol: "key", View: MyKeysPage, isFor: hasPersonalKeys },
  {
    path: "/connections",
    name: "Connections",
    symbol: "link",
    View: ConnectionsPage,
    isFor: mayDecide,
  },
  {
    path: "/settings",
    name: "My settings",
    symbol: "sliders",
    View: SettingsPage,
    isFor: mayDecide,
  },
];
