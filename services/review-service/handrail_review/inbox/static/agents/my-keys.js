// A person's own keys, for programs on their own machine.

import { h } from "../base/dom.js";
import { button, empty } from "../base/widgets.js";
import { Feed } from "../data/feed.js";
import { session } from "../data/session.js";
import { operatorPane, part } from "../pages/parts.js";
import { visible } from "../payload/visible.js";
import { hookSteps } from "./hook.js";
import { isMine, keyList, readKeys } from "./keys.js";
import { openNewKeyDialog } from "./new-key.js";

/** @param {AbortSignal} signal */
export function myKeysPage(signal) {
  const feed = new Feed(async () => (await readKeys()).filter(isMine), { signal });
  const changed = () => feed.refresh();
  const nothing = empty("key", "No keys yet", "Make one for each machine that you work on.");
  const draw = () => {
    nothing.hidden = Boolean(feed.error) || feed.value?.length !== 0;
  };
  feed.addEventListener("change", draw);
  draw();

  const create = () => openNewKeyDialog({ personal: true, changed });
  const keys = keyList(feed, {
    title: (key) => visible(key.agent.slice(key.created_by.length + 1)),
    changed,
  });
  const element = operatorPane(
    "My keys",
    session.may_decide && button("New key", create, { kind: "primary" }),
    h(
      "p.muted",
      null,
      "A personal key lets a program on your own machine, such as a coding agent, ask for " +
        "reviews on your behalf. It can never decide one.",
    ),
    h("div.stack", null, keys, nothing),
    part("Use one with a coding agent", hookSteps()),
  );
  return { element };
}
