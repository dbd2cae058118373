// A modal question. It stays open, with what was typed, until its action succeeds.

import { visible } from "../payload/visible.js";
import { fill, h, newId } from "./dom.js";
import { button, failure, toast } from "./widgets.js";

export function openDialog({ title, body, action, kind = "primary", submit }) {
  const titleId = newId();
  const problem = h("div.dialog-problem");
  const confirm = action && button(action, null, { kind, type: "submit" });
  const closed = new AbortController();
  let blocked = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.disabled) return;
    confirm.disabled = true;
    try {
      await submit();
      dialog.close();
    } catch (error) {
      if (closed.signal.aborted) toast("That did not go through. ", visible(error.message));
      if (blocked) return;
      fill(problem, failure(error));
      confirm.disabled = false;
    }
  }

  function onkeydown(event) {
    if (event.key !== "Enter") return;
    // A key that is held down must not answer a question that has only just appeared.
    if (event.repeat && event.target === confirm) event.preventDefault();
    else if (confirm && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  }

  const form = h(
    "form",
    { onsubmit, onkeydown },
    h("h2", { id: titleId }, title),
    h("div.dialog-body", { tabindex: 0, role: "group", "aria-label": "Details" }, body),
    problem,
    h(
      "div.dialog-actions",
      null,
      button(action ? "Cancel" : "Close", () => dialog.close()),
      confirm,
    ),
  );
  const dialog = h("dialog", { "aria-labelledby": titleId }, form);
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("[autofocus]") ?? confirm)?.focus({ preventScroll: true });

  return {
    closed: closed.signal,
    /** The question no longer stands: say why, and take the action away. */
    block(reason) {
      blocked = confirm.disabled = true;
      fill(problem, reason);
    },
  };
}
