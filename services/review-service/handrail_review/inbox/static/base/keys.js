// Keyboard shortcuts. A key presses the visible control that carries it as `data-key`.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { useListener } from "./hooks.js";

const SHORTCUTS = [
  ["J", "Next review or run"],
  ["K", "Previous review or run"],
  ["A", "Approve the open review, or the selected ones"],
  ["R", "Reject the open review, or the selected ones"],
  ["B", "Send the open review back"],
  ["E", "Edit"],
  ["X", "Select the open review"],
  ["/", "Search"],
  ["Ctrl Enter", "Confirm"],
  ["Esc", "Close a question, leave a field, or clear a search"],
  ["?", "Show this list"],
];

export function showShortcuts() {
  const rows = SHORTCUTS.map(([keys, words]) => [
    h(
      "dt",
      null,
      keys.split(" ").map((key) => h("kbd", null, key)),
    ),
    h("dd", null, words),
  ]);
  openDialog({ title: "Keyboard shortcuts", body: h("dl.shortcuts", null, rows) });
}

// A browser empties a search field on Escape, but tells no one if the field has lost the focus.
function leave(field) {
  if (field.type === "search" && field.value) {
    field.value = "";
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  field.blur();
}

/** Call `act` with each key that is pressed outside fields and dialogs; true means handled. */
export function useKeys(act) {
  function listener(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (document.querySelector("dialog[open]")) return;
    if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
      if (event.key === "Escape") leave(event.target);
    } else if (act(event.key.toLowerCase())) event.preventDefault();
  }
  useListener(document, "keydown", listener);
}

export function pressControl(key) {
  if (key === "?") {
    showShortcuts();
    return true;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === key && each.offsetParent,
  );
  control?.focus();
  control?.click();
  return Boolean(control);
}
