// A modal question. It stays open, with what was typed, until its action succeeds.

import { visible } from "../payload/visible.js";
import { fill, h, newId } from "./dom.js";
import { button, failure, toast } from "./widgets.js";

// The second half of a double tap or a double Enter must not answer what the first half asked.
const SETTLING_MILLISECONDS = 500;
const PRESSING_KEYS = ["Enter", " "];

let lastKey = null;
addEventListener("keydown", (event) => (lastKey = event.key), { capture: true });
addEventListener("pointerdown", () => (lastKey = null), { capture: true });

export function openDialog({ title, body, action, kind = "primary", submit }) {
  const titleId = newId();
  const problem = h("div.dialog-problem");
  const confirm = action && button(action, null, { kind, type: "submit" });
  const closed = new AbortController();
  const [openedAt, openedWith] = [performance.now(), lastKey];
  const isEarly = (event) => event.timeStamp - openedAt < SETTLING_MILLISECONDS;
  let blocked = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.disabled) return;
    confirm.disabled = true;
    try {
      await submit();
      dialog.close();
    } catch (error) {
      if (closed.signal.aborted) toast(error.status < 500 && "That did not go through. ", visible(error.message));
      if (blocked) return;
      fill(problem, failure(error));
      confirm.disabled = false;
    }
  }

  function onkeydown(event) {
    if (!PRESSING_KEYS.includes(event.key)) return;
    const submits = confirm && event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (!submits && event.target.matches("textarea")) return;
    // Nor must a key that is held down.
    const isAgain = event.repeat || (event.key === openedWith && isEarly(event));
    if (isAgain && (submits || event.target.matches("button"))) event.preventDefault();
    else if (submits) form.requestSubmit();
  }

  function onclick(event) {
    // A click that a key caused has no count.
    if (event.detail > 0 && isEarly(event)) {
      event.preventDefault();
      event.stopPropagation();
    }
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
  form.addEventListener("click", onclick, { capture: true });
  const dialog = h("dialog.settling", { "aria-labelledby": titleId }, form);
  setTimeout(() => dialog.classList.remove("settling"), SETTLING_MILLISECONDS);
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("[autofocus]") ?? confirm)?.focus({ preventScroll: true });

  return {
    closed: closed.signal,
    close: () => dialog.close(),
    /** The question no longer stands: say why, and take the action away. */
    block(reason) {
      blocked = confirm.disabled = true;
      fill(problem, reason);
    },
  };
}
