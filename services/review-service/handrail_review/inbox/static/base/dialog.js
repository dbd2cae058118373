// A modal question. It stays open, with what was typed, until its action succeeds.

import { visible } from "../payload/visible.js";
import { fill, h, newId } from "./dom.js";
import { button, failure, toast } from "./widgets.js";

// The second half of a double tap or a double Enter must not answer what the first half asked.
const SETTLING_MILLISECONDS = 500;
const PRESSING_KEYS = ["Enter", " "];
const MODIFIERS = ["Control", "Meta"];

let lastKey = null;
addEventListener("keydown", (event) => (lastKey = event.key), { capture: true });
addEventListener("pointerdown", () => (lastKey = null), { capture: true });

export function openDialog({ title, body, action, kind = "primary", submit }) {
  const titleId = newId();
  const problem = h("div.dialog-problem");
  const confirm = action && button(action, null, { kind, type: "submit" });
  const closed = new AbortController();
  let blocked = false;
  let [shownAt, shownBy, settling] = [];
  const isEarly = (event) => event.timeStamp - shownAt < SETTLING_MILLISECONDS;

  function settle() {
    [shownAt, shownBy] = [performance.now(), lastKey];
    dialog.classList.add("settling");
    clearTimeout(settling);
    settling = setTimeout(() => dialog.classList.remove("settling"), SETTLING_MILLISECONDS);
  }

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
      settle();
    }
  }

  function onkeydown(event) {
    if (!PRESSING_KEYS.includes(event.key)) {
      if (!MODIFIERS.includes(event.key)) shownBy = null;
      return;
    }
    const submits = confirm && event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (!submits && event.target.matches("textarea")) return;
    // Nor must a key that is held down.
    const isAgain = event.repeat || (event.key === shownBy && isEarly(event));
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
  const dialog = h("dialog", { "aria-labelledby": titleId }, form);
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  settle();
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
