// The two kinds of action whose outcome can be unknown: a tool's call, and an agent's own.

import { inWords } from "../base/names.js";
import { reviewApi, toolsApi } from "../data/api.js";
import { agentOf, titleOf } from "../data/reviews.js";
import { session } from "../data/session.js";
import { isOverdue, OVERDUE } from "../review/status.js";

/**
 * @typedef {object} Action
 * @property {string} id
 * @property {string} title
 * @property {string | null} agent
 * @property {import("../base/router.js").RunId} run
 * @property {string} at
 * @property {string | null} message
 * @property {unknown} data
 * @property {boolean} erased
 * @property {boolean} reviewed
 *
 * @typedef {object} Source
 * @property {string} name
 * @property {import("../data/pages.js").FetchPage<any>} list
 * @property {(item: any) => Action} read
 * @property {(id: string, finding: object) => Promise<unknown>} settle
 * @property {(id: string) => Promise<string | false>} myFinding
 */

/** @type {Source} */
export const TOOL_CALLS = {
  name: "Tool calls",
  list: (cursor) => toolsApi("GET", "/operations", { query: { status: "unknown", cursor } }),
  read: (operation) => ({
    id: operation.operation_id,
    title: inWords(operation.tool_name),
    agent: operation.agent,
    run: { user_id: operation.user_id, graph_exec_id: operation.session_id },
    at: operation.started_at ?? operation.created_at,
    message: operation.result && JSON.parse(operation.result.output).message,
    data: operation.arguments,
    erased: operation.erased,
    reviewed: operation.reviewed,
  }),
  settle: (id, body) => toolsApi("POST", `/operations/${id}/settle`, { body }),
  async myFinding(id) {
    const { status, settled_by: admin } = await toolsApi("GET", `/operations/${id}`);
    return admin === session.user_id && status;
  },
};

/** @type {Source} */
export const OWN_ACTIONS = {
  name: "Agents’ own actions",
  list: (cursor) => reviewApi("GET", "/unknown", { query: { cursor } }),
  read: (review) => ({
    id: review.node_exec_id,
    title: titleOf(review),
    agent: agentOf(review),
    run: { user_id: review.user_id, graph_exec_id: review.graph_exec_id },
    at: review.outcome?.reported_at ?? review.reviewed_at,
    message: isOverdue(review) ? OVERDUE : review.outcome.message,
    data: review.payload,
    erased: review.erased,
    reviewed: true,
  }),
  settle: (id, body) => reviewApi("POST", `/items/${id}/settle`, { body }),
  async myFinding(id) {
    const { outcome } = await reviewApi("GET", `/items/${id}`);
    return `${outcome?.message}: `.startsWith(`Settled by ${session.user_id}: `) && outcome.status;
  },
};
