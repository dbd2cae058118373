// Saving the reviews of a report as a CSV file.

import { fill, h } from "../base/dom.js";
import { settings } from "../base/router.js";
import { button, notice, toast } from "../base/widgets.js";
import { token } from "../data/session.js";
import { visible } from "../payload/visible.js";
import { TIME_ZONE } from "./numbers.js";

/** @import { Query } from "./numbers.js" */

const LABEL = "Download CSV";
const FILE_NAME = "handrail-reviews.csv";
// Where numbers have a decimal comma, spreadsheets expect semicolons.
const SEPARATOR = (0.5).toLocaleString().includes(",") ? "semicolon" : "comma";
const PATIENCE_MILLISECONDS = 600_000;
const SAVING_MILLISECONDS = 60_000;

/** The whole file, or an error: a part of one would pass for a shorter list. @param {Query} filters */
async function fetchFile(filters) {
  const query = new URLSearchParams({ tz: TIME_ZONE, separator: SEPARATOR });
  for (const [name, value] of Object.entries(filters)) if (value) query.set(name, value);
  const broken = () => Promise.reject(new Error("Handrail did not send all of it."));
  const response = await fetch(`${settings.prefix}/api/review/export.csv?${query}`, {
    headers: { Authorization: `Bearer ${await token()}` },
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MILLISECONDS),
  }).catch(broken);
  if (response.ok) return response.blob().catch(broken);
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail?.[0]?.msg ?? detail ?? `Handrail answered HTTP ${response.status}.`);
}

/** @param {Blob} file */
function save(file) {
  const href = URL.createObjectURL(file);
  h("a", { href, download: FILE_NAME }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MILLISECONDS);
}

/** @param {() => Query} filters */
export function csvDownload(filters) {
  const problem = h("div");
  let isBusy = false;

  async function download() {
    if (isBusy) return;
    isBusy = true;
    fill(problem);
    fill(control, "Downloading…");
    await fetchFile(filters()).then(save, (error) => {
      const words = ["No file was saved. ", visible(error.message)];
      if (problem.isConnected) fill(problem, notice("bad", words));
      else toast(words);
    });
    fill(control, LABEL);
    isBusy = false;
  }
  const control = button(LABEL, download);
  return { control, problem };
}
