/** Requests to one service: signing in, exact JSON, errors and retries. */

import { ApiError, Erased, Stopped, Unavailable } from "./errors.js";
import { isObject, parsedOrUndefined, stringify } from "./json.js";
import type { Settings } from "./settings.js";
import { backoff, sleep, within } from "./time.js";
import type { components, paths } from "./wire.js";

export type Schemas = components["schemas"];

type Json<T> = { content: { "application/json": T } };
type Answer<Route> = Route extends { responses: infer Each }
  ? Each[keyof Each] extends Json<infer Body>
    ? Body
    : never
  : never;
type Request<Route> = (Route extends { parameters: infer Each } ? Each : never) & {
  body?: Route extends { requestBody?: Json<infer Body> } ? Body : never;
} & Sending;

interface Sending {
  signal: AbortSignal;
  /** Encoded JSON values, to send as NDJSON in place of a body. */
  lines?: string[];
  timeoutMs?: number;
}

interface AnyRequest extends Sending {
  path?: Record<string, string>;
  query?: Record<string, unknown>;
  body?: unknown;
}

const TIMEOUT_MS = 30_000;
const MAX_WAIT_MS = 60_000;
// A service that is shutting down answers waits at once; do not spin on it.
const MIN_MS_BETWEEN_WAITS = 200;
const TRY_AGAIN = [502, 503, 504];
// A restart of one replica is over by then, and not worth a line.
const QUIET_FAILURES = 3;
const REFUSALS = new Map<string, typeof ApiError>([
  ["stopped", Stopped],
  ["erased", Erased],
]);

export class Service {
  constructor(
    private readonly name: string,
    private readonly url: string,
    private readonly settings: Settings,
  ) {}

  /** Every route is safe to repeat, so the same bytes are sent until the service is back. */
  async call<Method extends "get" | "post", Path extends keyof paths>(
    method: Method,
    route: Path,
    request: Request<paths[Path][Method]>,
  ): Promise<Answer<paths[Path][Method]>> {
    const { path = {}, query = {}, body, lines, signal, timeoutMs } = request as AnyRequest;
    const url = new URL(
      this.url + route.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(path[name] ?? "")),
    );
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const init: RequestInit = {
      method: method.toUpperCase(),
      body: lines?.join("\n") ?? (body === undefined ? undefined : stringify(body)),
      headers: {
        Authorization: `Bearer ${this.settings.key}`,
        "Content-Type": lines ? "application/x-ndjson" : "application/json",
      },
      redirect: "manual",
    };
    const limit = timeoutMs ?? TIMEOUT_MS + Number(query.wait ?? 0) * 1000;
    // A caller may want to know of a rate limit, but events have nobody to send them later.
    const tryAgain = lines ? [...TRY_AGAIN, 429] : TRY_AGAIN;
    const answer = await this.retrying(signal, async () => {
      const { response, text } = await this.exchange(url, init, limit, signal);
      const content = parsedOrUndefined(text);
      if (response.ok && content !== undefined) return content;
      // A slow answer starts with spaces, and a proxy may end it there.
      if (response.ok && /^\s+$/.test(text)) throw this.unavailable("its answer broke off");
      const refusal = refusalIn(url, response, content);
      throw tryAgain.includes(response.status) ? this.unavailable(refusal.message) : refusal;
    });
    return answer as Answer<paths[Path][Method]>;
  }

  private async exchange(url: URL, init: RequestInit, limitMs: number, signal: AbortSignal) {
    try {
      return await within(limitMs, async (timeout) => {
        const response = await fetch(url, { ...init, signal: AbortSignal.any([signal, timeout]) });
        return { response, text: await response.text() };
      });
    } catch (error) {
      signal.throwIfAborted();
      const { message, cause } = error as Error;
      throw this.unavailable(`${url.host}: ${(cause as Error)?.message || message}`, error);
    }
  }

  private async retrying(signal: AbortSignal, attempt: () => Promise<unknown>): Promise<unknown> {
    const { outageMs } = this.settings;
    let giveUpAt: number | undefined;
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        giveUpAt ??= performance.now() + outageMs;
        if (!(error instanceof Unavailable) || performance.now() >= giveUpAt) throw error;
        if (failures === QUIET_FAILURES) {
          console.warn(`${error.message}. Trying again for up to ${outageMs / 1000} s.`);
        }
      }
      await sleep(backoff(failures, 2000), signal);
    }
  }

  private unavailable(why: string, cause?: unknown): Unavailable {
    return new Unavailable(`${this.name} is unavailable: ${why}`, { cause });
  }
}

/** Makes one request that the service holds for up to `ms`, by its `wait` in seconds. */
export async function held<T>(
  ms: number,
  signal: AbortSignal,
  ask: (wait: number) => Promise<T>,
  isOver: (answer: T) => boolean,
): Promise<T> {
  const notBefore = performance.now() + Math.min(ms, MIN_MS_BETWEEN_WAITS);
  const answer = await ask(Math.ceil(Math.min(ms, MAX_WAIT_MS)) / 1000);
  if (!isOver(answer)) await sleep(notBefore - performance.now(), signal);
  return answer;
}

function refusalIn(url: URL, response: Response, content: unknown): ApiError {
  const { status } = response;
  if (isObject(content) && typeof content.code === "string" && content.detail) {
    const { code, detail } = content as Schemas["ErrorBody"];
    return new (REFUSALS.get(code) ?? ApiError)(
      status,
      code,
      detail,
      Object.fromEntries(response.headers),
    );
  }
  const detail = `${url.host} answered ${status}, but not as a Handrail service does`;
  return new ApiError(status, "unexpected_answer", detail);
}
