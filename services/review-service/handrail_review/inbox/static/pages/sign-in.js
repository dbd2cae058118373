// What is shown to someone who is not signed in.

import { h } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { settings } from "../base/router.js";
import { notice } from "../base/widgets.js";
import { visible } from "../payload/visible.js";

export const brand = () => h("div.brand", null, icon("logo"), "Handrail");

/** It leads back to the present address, so that a review's link survives signing in. */
export function signInLink() {
  const link = h("a.button.primary", null, "Sign in");
  const aim = () => {
    const next = location.pathname.slice(settings.prefix.length) + location.search;
    link.href = `${settings.prefix}/auth/login?${new URLSearchParams({ next })}`;
  };
  link.addEventListener("click", aim);
  aim();
  return link;
}

const welcome = (title, ...content) =>
  h("main.welcome", null, h("div.card.stack", null, brand(), h("h1", null, title), content));

export const unreachablePage = (problem) =>
  welcome(
    "One moment",
    notice("warn", visible(problem)),
    h("p.muted", null, "This page keeps trying, and opens by itself."),
  );

export function signInPage(problem) {
  const withoutProvider = [
    "Open a sign-in link to go on. ",
    h("code", null, "handrail dev"),
    " prints some; otherwise, ask whoever runs Handrail for you.",
  ];
  return welcome(
    "Sign in to review",
    problem && notice("bad", visible(problem)),
    h(
      "p.muted",
      null,
      settings.hasProvider
        ? "See what agents are asking to do, and decide what goes ahead."
        : withoutProvider,
    ),
    settings.hasProvider && signInLink(),
  );
}
