// Text that a person takes elsewhere.

import { fill, h } from "../base/dom.js";
import { button } from "../base/widgets.js";

/**
 * @param {string} label The button's.
 * @param {string} text
 * @param {{autofocus?: boolean}} [options] The button's.
 */
export function copyable(label, text, options) {
  const shown = h("pre.copied", { translate: "no" }, text);
  const status = h("span.hint", { role: "status" });

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      fill(status, "Copied");
    } catch {
      // A page that is served without https has no clipboard.
      getSelection()?.selectAllChildren(shown);
      fill(status, "This browser would not copy it. It is selected, for you to copy.");
    }
  }
  return h("div.copyable", null, shown, h("div.line", null, button(label, copy, options), status));
}
