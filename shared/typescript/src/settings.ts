import { ConfigurationError } from "./errors.js";
import { type Connection, checkedMs } from "./options.js";

const AGENT_KEY_PREFIX = "hr_";

function variable(name: string): string | undefined {
  const { process } = globalThis as { process?: { env?: Record<string, string | undefined> } };
  return process?.env?.[name]?.trim() || undefined;
}

function missing(name: string, option: string): ConfigurationError {
  return new ConfigurationError(
    `${name} is not set. Set it or the option ${option}. Beside \`handrail dev\`, ` +
      "run node with --env-file=.handrail/env.",
  );
}

export function milliseconds(name: string, defaultSeconds: number): number {
  const seconds = Number(variable(name) ?? defaultSeconds);
  if (!(Number.isFinite(seconds) && seconds >= 0)) {
    throw new ConfigurationError(`${name} must be a number of seconds, such as ${defaultSeconds}`);
  }
  return seconds * 1000;
}

function address(given: string | undefined, name: string, option: string): string {
  const text = given?.trim() || variable(name);
  if (!text) throw missing(name, option);
  // `fetch` refuses any other address with the error that it gives for an outage.
  if (!(/^https?:\/\/[^\s@?#]+$/i.test(text) && URL.canParse(text))) {
    throw new ConfigurationError(
      `${given ? option : name} must be an address that starts with http:// or https://, ` +
        "with no space, password or query",
    );
  }
  return text.replace(/\/+$/, "");
}

export type Settings = ReturnType<typeof readSettings>;

export function readSettings(options: Connection & { toolsUrl?: string }) {
  const ownKey = options.apiKey === undefined ? variable("HANDRAIL_KEY") : options.apiKey.trim();
  // Python reads that file. The service key in its place would escape the key's scopes and stops.
  if (ownKey === undefined && variable("HANDRAIL_KEY_FILE")) {
    throw new ConfigurationError(
      "HANDRAIL_KEY_FILE is set, but this SDK reads no files. Pass the file's text as apiKey.",
    );
  }
  const key = ownKey ?? variable("HANDRAIL_SERVICE_KEY")?.split(",")[0]?.trim();
  if (!key) throw missing("HANDRAIL_KEY", "apiKey");
  if (!/^[ -~]+$/.test(key)) {
    throw new ConfigurationError("The key holds characters that no header can carry");
  }
  return {
    key,
    isAgentKey: ownKey?.startsWith(AGENT_KEY_PREFIX) ?? false,
    reviewUrl: address(options.reviewUrl, "HANDRAIL_REVIEW_URL", "reviewUrl"),
    // Read on use, since a run that calls no tool needs no tool runner.
    toolsUrl: () => address(options.toolsUrl, "HANDRAIL_TOOLS_URL", "toolsUrl"),
    outageMs:
      checkedMs("outageMs", options.outageMs) ?? milliseconds("HANDRAIL_OUTAGE_SECONDS", 600),
    cleanupMs: milliseconds("HANDRAIL_CLEANUP_SECONDS", 10),
  };
}
