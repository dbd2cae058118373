// For admins and auditors: whether anyone will hear of a waiting review.

import { h } from "../base/dom.js";
import { useFeed } from "../base/hooks.js";
import { notice } from "../base/widgets.js";
import { api } from "../data/api.js";

const EVERY_MILLISECONDS = 15_000;

/** @param {{review: any}} props */
export function Reach({ review }) {
  const id = review.node_exec_id;
  const load = () => api("GET", `/reach/${encodeURIComponent(id)}`);
  const { value: reach } = useFeed(load, [id, review.updated_at], EVERY_MILLISECONDS);
  if (reach?.known === 0)
    return notice(
      "warn",
      h("b", null, "Nobody who may decide this is known. "),
      "Handrail knows people once they have signed in here, and trusts their groups for 30 days.",
    );
  return (
    reach?.has_channels &&
    reach.reachable === 0 &&
    notice(
      "warn",
      h("b", null, "Nobody who may decide this gets a message. "),
      "They have turned messages off, or have no verified mail address.",
    )
  );
}
