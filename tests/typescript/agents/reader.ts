/** What the manual's examples leave to their reader. */

import { call, scripted } from "./model.js";
import { REFUND, say } from "./scenario.js";

export const user = "owner";
export const model = scripted(
  [call("0", "look_up_order", { order_id: "A-1042" })],
  [call("1", "refund", REFUND)],
);

export async function sendRefund(refund: { order_id: string; amount: number }) {
  say("acted", refund);
  return "R-1";
}
