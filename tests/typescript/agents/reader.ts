/** What the manual's examples leave to their reader. */

import { call, scripted } from "./model.js";
import { REFUND, say } from "./scenario.js";

export const user = "owner";
export const model = scripted([call("1", "refund", REFUND)]);

export async function sendRefund(refund: { order_id: string; amount: number }) {
  say("acted", refund);
  return "R-1";
}
