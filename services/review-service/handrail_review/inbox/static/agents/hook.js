// How to put a coding agent behind Handrail with a personal key.

import { fill, h } from "../base/dom.js";
import { settings } from "../base/router.js";
import { switcher } from "../base/widgets.js";
import { copyable } from "./copy.js";

const CLIENTS = { "claude-code": "Claude Code", codex: "Codex", gemini: "Gemini CLI" };

/** @param {string} secret */
export function hookSteps(secret = "YOUR_KEY") {
  const commands = h("div");

  /** @param {string} client */
  function choose(client) {
    const lines = [
      `export HANDRAIL_REVIEW_URL=${location.origin}${settings.prefix}`,
      `export HANDRAIL_KEY=${secret}`,
      `handrail-hook ${client} --setup`,
    ];
    fill(commands, copyable("Copy commands", lines.join("\n")));
  }

  choose("claude-code");
  return h(
    "div.stack",
    null,
    h(
      "p",
      null,
      "With Handrail’s SDK installed, run these where you start your coding agent. " +
        "The last prints the settings to add to it.",
    ),
    h("div", null, switcher("Coding agent", CLIENTS, "claude-code", choose)),
    commands,
  );
}
