// For admins: a banner while reviews wait under a policy that has since changed.

import { showBanner } from "../base/banners.js";
import { count, h } from "../base/dom.js";
import { notice } from "../base/widgets.js";
import { policiesApi } from "../data/api.js";
import { Feed } from "../data/feed.js";

export function watchOutdated() {
  const ask = () => policiesApi("POST", "/apply", { body: { dry_run: true, limit: 1 } });
  const feed = new Feed(ask, { every: 15_000 });
  feed.addEventListener("change", () => {
    const outdated = feed.value?.outdated;
    const words = () => [
      `${count(outdated, "review")} ${outdated === 1 ? "waits" : "wait"} under an older policy. `,
      h("code", null, "handrail policy apply --dry-run"),
      " shows what today’s file would do.",
    ];
    showBanner("outdated", outdated, () => outdated > 0 && notice("warn", words()));
  });
}
