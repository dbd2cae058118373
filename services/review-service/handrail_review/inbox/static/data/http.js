// One request, with exact JSON both ways and errors that can be shown.

import { parse, plain, stringify } from "../payload/json.js";

const TIMEOUT_MILLISECONDS = 30_000;
const USERS_DATA = new Set([
  "payload",
  "original_payload",
  "edit_schema",
  "context",
  "facts",
  "totals",
  "details",
  "arguments",
  "inputs",
  "outputs",
  "input_data",
  "output_data",
]);
// With these, a 503 says that nothing was done, and why.
const REFUSALS = ["restored", "facts_unavailable"];

/** Whether a request that failed with `error` may have been carried out all the same. */
export const isLost = (error) => !(error.status < 500 || REFUSALS.includes(error.code));

/** Whether asking again later may succeed. */
export const isPassing = (error) => !(error.status < 500) || [408, 429].includes(error.status);

/** For `catch`: what is not found is null. */
export function nullIfAbsent(error) {
  if (error.status !== 404) throw error;
  return null;
}

export async function request(method, url, { headers, body } = {}) {
  let response, answer;
  try {
    response = await fetch(url, {
      method,
      headers: { ...headers, ...(body && { "Content-Type": "application/json" }) },
      body: body && stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
    });
    const text = await response.text();
    answer = response.status === 204 ? null : plain(parse(text), USERS_DATA);
  } catch {
    // A proxy's refusal has a status, but is not JSON.
    if (response?.ok !== false) throw new Error("Handrail did not answer. Check your connection.");
  }
  if (response.ok) return answer;
  const { detail = `Handrail is not available (HTTP ${response.status}).`, code } = answer ?? {};
  const words = Array.isArray(detail)
    ? detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`).join("; ")
    : detail;
  throw Object.assign(new Error(words), { status: response.status, code });
}
