// How to put a coding agent behind Handrail with a personal key.

import { fill, h } from "../base/dom.js";
import { settings } from "../base/router.js";
import { switcher } from "../base/widgets.js";
import { copyable } from "./copy.js";

const CLIENTS = { "claude-code": "Claude Code", codex: "Codex", gemini: "Gemini CLI" };
const KEY_FILE = "~/.handrail-key";

/** The key goes in a file, which keeps it out of the shell's history and the client's settings. */
export function hookSteps() {
  const commands = h("div");

  /** @param {string} client */
  function choose(client) {
    const lines = [
      `export HANDRAIL_REVIEW_URL=${location.origin}${settings.prefix}`,
      `export HANDRAIL_KEY_FILE=${KEY_FILE}`,
      `chmod 600 ${KEY_FILE}`,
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
      "Save the key in the file ",
      h("code", null, KEY_FILE),
      ". Then run these, with Handrail’s SDK installed. The last prints the settings to add " +
        "to your coding agent.",
    ),
    h("div", null, switcher("Coding agent", CLIENTS, "claude-code", choose)),
    commands,
  );
}
