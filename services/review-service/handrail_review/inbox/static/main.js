// Starting the inbox.

import { fill } from "./base/dom.js";
import { onKey, pressControl } from "./base/keys.js";
import { settings } from "./base/router.js";
import { keepTimesCurrent } from "./base/time.js";
import { toast } from "./base/widgets.js";
import { keepCurrent } from "./data/live.js";
import { isPassing } from "./data/http.js";
import { loadSession, useSignInLink } from "./data/session.js";
import { shell } from "./pages/shell.js";
import { signInPage, unreachablePage } from "./pages/sign-in.js";

const RETRY_MILLISECONDS = 3000;
const app = document.querySelector("#app");

/** A service that is busy or away says nothing of whether the person is signed in. */
async function persistently(ask) {
  for (let isFirst = true; ; isFirst = false) {
    try {
      return await ask();
    } catch (error) {
      if (!isPassing(error)) throw error;
      if (isFirst) fill(app, unreachablePage(error.message));
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

async function firstPage() {
  if (settings.problem) {
    history.replaceState(null, "", settings.prefix + settings.next);
    return signInPage(settings.problem);
  }
  try {
    await useSignInLink();
    await persistently(loadSession);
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
fill(app, await firstPage());
