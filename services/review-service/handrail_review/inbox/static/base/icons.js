// Line icons on a 16-unit grid.

import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";
const PATHS = {
  logo: "M2 14h4v-3h4V8h4M2 8.5l8.5-6H14",
  inbox: "M2 9l1.8-5.5h8.4L14 9v4H2zM2 9h3.5l1 1.7h3l1-1.7H14",
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  history: "M2.3 6A6 6 0 1 1 2 8.5M2 2.8V6h3.2M8 5v3.2l2 1.3",
  runs: "M1.5 8h3l2-5 3 10 2-5h3",
  repeat: "M3 7.5V7a3 3 0 0 1 3-3h7l-2-2M13 8.5V9a3 3 0 0 1-3 3H3l2 2",
  question: `${RING}M6.3 6.4A1.7 1.7 0 1 1 8 8.2v.6M8 11v.1`,
  check: "M3 8.5l3.2 3.2L13 4.8",
  cross: "M4 4l8 8M12 4l-8 8",
  approved: `${RING}M5.4 8.2l1.8 1.8 3.4-3.7`,
  rejected: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  stopped: `${RING}M5.5 8h5`,
  running: `${RING}M6.8 5.7v4.6L10.4 8z`,
  edit: "M2.5 13.5l.7-3.2 7.6-7.6 2.5 2.5-7.6 7.6zM9.3 4.2l2.5 2.5",
  link: "M6.5 9.5l3-3M7.3 4.4l1-1a3 3 0 0 1 4.3 4.3l-1 1M8.7 11.6l-1 1a3 3 0 0 1-4.3-4.3l1-1",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.4 10.4l3.3 3.3",
  back: "M10 3L5 8l5 5",
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.5v3M8 11.4v.1",
  keyboard: "M1.5 4h13v8h-13zM5 9.6h6M4.2 6.6h.1M6.7 6.6h.1M9.2 6.6h.1M11.7 6.6h.1",
  agent: "M3 5.5h10V13H3zM8 5.5V2.8M6 8.7v1M10 8.7v1M1.2 8.3v2M14.8 8.3v2",
  key: "M5 8a2.75 2.75 0 1 0 0 5.5A2.75 2.75 0 0 0 5 8zM7 8.8l6-6M11.3 4.5l1.9 1.9",
  chart: "M2.5 2.5v11h11M5.8 11V8M8.8 11V4.5M11.8 11V6.8",
  coins: "M8 2.3c-2.8 0-5 .9-5 2s2.2 2 5 2 5-.9 5-2-2.2-2-5-2zM3 4.3v7.4c0 1.1 2.2 2 5 2s5-.9 5-2V4.3M3 8c0 1.1 2.2 2 5 2s5-.9 5-2",
  people: "M6 3a2.3 2.3 0 1 0 0 4.6A2.3 2.3 0 0 0 6 3zM1.8 13.3a4.2 3.8 0 0 1 8.4 0M10.5 3.2a2.3 2.3 0 0 1 0 4.2M12 9.9a3.8 3.8 0 0 1 2.2 3.4",
  sliders: "M2.5 5h6M11.5 5h2M2.5 11h2M7.5 11h6M10 3.2v3.6M6 9.2v3.6",
  undo: "M5.5 3.5l-3 3 3 3M2.5 6.5h7a3.3 3.3 0 0 1 0 6.5H7",
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.3 5.3 14 8l-2.7 2.7",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
