// Starting the inbox.

import { fill } from "./base/dom.js";
import { onKey, pressControl } from "./base/keys.js";
import { settings } from "./base/router.js";
import { keepTimesCurrent } from "./base/time.js";
import { toast } from "./base/widgets.js";
import { keepCurrent } from "./data/live.js";
import { loadSession, useSignInLink } from "./data/session.js";
import { shell } from "./pages/shell.js";
import { signInPage } from "./pages/sign-in.js";

async function firstPage() {
  if (settings.problem) {
    history.replaceState(null, "", settings.prefix + settings.next);
    return signInPage(settings.problem);
  }
  try {
    await useSignInLink();
    await loadSession();
  } catch (error) {
    return signInPage(error.code !== "missing_token" && error.message);
  }
  keepCurrent();
  keepTimesCurrent();
  onKey(pressControl);
  return shell();
}

// A link that is pasted over the inbox's own address loads no new page.
addEventListener("hashchange", () =>
  useSignInLink().then(
    (used) => used && location.reload(),
    (error) => toast(error.message),
  ),
);
fill(document.querySelector("#app"), await firstPage());
