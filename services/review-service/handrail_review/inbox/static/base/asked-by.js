// Which agent did something, and for whom.

import { session } from "../data/session.js";
import { visible } from "../payload/visible.js";
import { person } from "./widgets.js";

/** @param {string} userId */
export const whom = (userId) => (userId === session.user_id ? "you" : person({ user_id: userId }));

/** @param {string | null} agent @param {string} userId */
export const askedBy = (agent, userId) => [
  agent ? [visible(agent), " for "] : "For ",
  whom(userId),
];
