// The browser's client of a Handrail gateway. See handrail.d.ts for its interface.

const AUTH_CLOSES = [4001, 4002, 4003];
const ENDS_TEXT = ["COMPLETED", "FAILED", "TERMINATED", "INCOMPLETE"];
const LONGEST_TIMER = 2 ** 31 - 1;
// Strings are matched an escape at a time, since matching a long one whole overflows the stack.
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

/** Like JSON.parse, but an integer that a Number would round becomes a BigInt. */
export function parseJson(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Each such integer is swapped for a string that the text cannot have held.
  const tag = `bigint${Math.random()}${Math.random()}:`;
  let inString = false;
  const tagged = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    const isLarge = !inString && /^-?[1-9]\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isLarge ? `"${tag}${token}"` : token;
  });
  return JSON.parse(tagged, (_, value) =>
    typeof value === "string" && value.startsWith(tag) ? BigInt(value.slice(tag.length)) : value,
  );
}

/** Like JSON.stringify, but a BigInt is written as its digits. */
export function stringifyJson(value, indent) {
  const tag = `bigint${Math.random()}${Math.random()}:`;
  const text = JSON.stringify(value, (_, v) => (typeof v === "bigint" ? tag + v : v), indent);
  return text?.replace(new RegExp(`"${tag}(-?\\d+)"`, "g"), "$1");
}

export class HandrailError extends Error {
  name = "HandrailError";

  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

export class HandrailClient {
  #options;
  #socket = null;
  #status = "connecting";
  #channels = new Map();
  #byLabel = new Map();
  #notifications;
  // The gateway answers requests in order, so each answer belongs to the oldest of these.
  #unanswered = [];
  #failures = 0;
  #refusals = 0;
  #heard = false;
  #timers = {};

  constructor(options) {
    this.#options = { heartbeatMs: 25_000, minDelayMs: 250, maxDelayMs: 10_000, ...options };
    this.#notifications = { cursor: options.since ?? "now", live: false };
    queueMicrotask(() => this.#connect());
  }

  get status() {
    return this.#status;
  }

  get cursor() {
    return placeOf(this.#notifications);
  }

  subscribeRun(graphExecId, onEvent, options) {
    if (typeof onEvent === "object" && onEvent) return this.subscribeRun(graphExecId, null, onEvent);
    const ids = { graph_exec_id: graphExecId };
    return this.#subscribe("subscribe_graph_execution", ids, onEvent, options);
  }

  subscribeGraph(graphId, onEvent, options) {
    return this.#subscribe("subscribe_graph_executions", { graph_id: graphId }, onEvent, options);
  }

  close() {
    this.#drop();
    const closed = new HandrailError("The client is closed");
    for (const channel of this.#channels.values()) channel.reject(closed);
    this.#setStatus("closed");
  }

  #subscribe(method, ids, onEvent, { since, onGap, onText } = {}) {
    const key = JSON.stringify(ids);
    if (this.#status === "closed") throw new HandrailError("The client is closed");
    if (this.#channels.has(key)) throw new HandrailError(`Already subscribed to ${key}`);
    const channel = { key, method, ids, onEvent, onGap, cursor: since ?? "now", live: false };
    if (onText) Object.assign(channel, { onText, texts: new Map() });
    const ready = new Promise((resolve, reject) => Object.assign(channel, { resolve, reject }));
    ready.catch(() => {}); // onError hears of it, so waiting for `ready` is optional.
    this.#channels.set(key, channel);
    if (this.#status === "open") this.#join(channel);
    return {
      ready,
      get cursor() {
        return placeOf(channel);
      },
      unsubscribe: () => {
        if (this.#channels.get(key) !== channel) return;
        this.#channels.delete(key);
        this.#byLabel.delete(channel.label);
        channel.live = false;
        channel.reject(new HandrailError("Unsubscribed before the gateway answered"));
        if (this.#status === "open") this.#ask("unsubscribe", ids, () => {});
      },
    };
  }

  async #connect() {
    let token;
    try {
      token = await this.#token();
    } catch (error) {
      this.#report(error);
      return this.#retry();
    }
    if (this.#status === "closed") return;
    let socket;
    try {
      socket = new (this.#options.WebSocket ?? WebSocket)(this.#options.url ?? defaultUrl());
    } catch (error) {
      return this.#fail(error);
    }
    this.#socket = socket;
    socket.onopen = () => this.#signIn(token);
    socket.onmessage = ({ data }) => this.#receive(parseJson(data));
    socket.onerror = () => {};
    socket.onclose = ({ code, reason }) => this.#lost(code, reason);
    this.#heard = false;
    this.#after("watch", this.#options.heartbeatMs, () => this.#watch());
  }

  async #token() {
    const { token } = this.#options;
    return typeof token === "function" ? token() : token;
  }

  #signIn(token) {
    this.#ask("authenticate", { token, since: this.#notifications.cursor }, (reply) => {
      this.#refusals = 0;
      this.#renewBefore(token);
      for (const channel of this.#channels.values()) this.#join(channel);
      this.#setStatus("open");
      this.#resume(this.#notifications, reply);
    });
  }

  #join(channel) {
    const text = channel.onText && { text: true };
    this.#ask(channel.method, { ...channel.ids, since: channel.cursor, ...text }, (reply) => {
      if (this.#channels.get(channel.key) !== channel) return;
      if (!reply.success) {
        const error = new HandrailError(reply.error);
        this.#channels.delete(channel.key);
        channel.reject(error);
        return this.#report(error);
      }
      channel.label = reply.channel;
      this.#byLabel.set(reply.channel, channel);
      this.#resume(channel, reply);
      channel.resolve();
    });
  }

  #resume(channel, reply) {
    channel.cursor = reply.cursor;
    channel.live = true;
    if (reply.recovered !== false) return;
    const gap = { channel: reply.channel, ...channel.ids };
    this.#call(channel.onGap, gap);
    this.#call(this.#options.onGap, gap);
  }

  #receive(frame) {
    this.#heard = true;
    if (frame.success !== null) return this.#unanswered.shift()?.(frame);
    const channel = frame.channel === null ? this.#notifications : this.#byLabel.get(frame.channel);
    if (!channel) return;
    channel.cursor = frame.cursor;
    const changed = channel.onText && textAfter(channel.texts, frame);
    if (changed) this.#call(channel.onText, frame.data.node_exec_id, ...changed);
    if (frame.method === "text_delta") return;
    this.#call(channel.ids ? channel.onEvent : this.#options.onNotification, frame.data, frame);
  }

  // Browsers hide pings, so only an unanswered heartbeat shows that a connection is dead.
  #watch() {
    const waiting = this.#status !== "open" || this.#unanswered.length > 0;
    if (waiting && !this.#heard) return this.#lost(1006, "The gateway does not answer");
    this.#heard = false;
    this.#after("watch", this.#options.heartbeatMs, () => this.#watch());
    if (this.#status !== "open") return;
    this.#ask("heartbeat", "ping", ({ cursor }) => {
      this.#failures = 0;
      for (const channel of [this.#notifications, ...this.#channels.values()]) {
        if (channel.live && cursor) channel.cursor = cursor;
      }
    });
  }

  #renewBefore(token) {
    const left = expiryOf(token) - Date.now();
    if (typeof this.#options.token !== "function" || Number.isNaN(left)) return;
    const socket = this.#socket;
    this.#after("renew", Math.max(left - 60_000, left / 2, 500), async () => {
      let fresh = token;
      try {
        fresh = await this.#token();
      } catch (error) {
        this.#report(error);
      }
      if (socket !== this.#socket) return;
      if (fresh !== token) this.#ask("authenticate", { token: fresh }, () => {});
      this.#renewBefore(fresh);
    });
  }

  #lost(code, reason) {
    this.#drop();
    if (AUTH_CLOSES.includes(code)) {
      const error = new HandrailError(reason || "The token was refused", code);
      const tries = typeof this.#options.token === "function" ? 3 : 1;
      if (++this.#refusals >= tries) return this.#fail(error);
    }
    this.#retry();
  }

  #retry() {
    if (this.#status === "closed") return;
    const { minDelayMs, maxDelayMs } = this.#options;
    const ceiling = Math.min(maxDelayMs, minDelayMs * 2 ** this.#failures++);
    this.#after("retry", ceiling * (0.5 + Math.random() / 2), () => this.#connect());
    this.#setStatus("reconnecting");
  }

  #fail(error) {
    for (const channel of this.#channels.values()) channel.reject(error);
    this.close();
    this.#report(error);
  }

  #drop() {
    Object.values(this.#timers).forEach(clearTimeout);
    const socket = this.#socket;
    this.#socket = null;
    this.#unanswered = [];
    this.#byLabel.clear();
    for (const channel of [this.#notifications, ...this.#channels.values()]) channel.live = false;
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }

  #ask(method, data, onReply) {
    this.#unanswered.push(onReply);
    this.#socket.send(JSON.stringify({ method, data }));
  }

  #after(name, ms, action) {
    clearTimeout(this.#timers[name]);
    this.#timers[name] = setTimeout(action, Math.min(ms, LONGEST_TIMER));
  }

  #setStatus(status) {
    if (status === this.#status) return;
    this.#status = status;
    this.#call(this.#options.onStatus, status);
  }

  // A page's mistake in one callback must not cost it the next event.
  #call(callback, ...values) {
    try {
      callback?.(...values);
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error) {
    (this.#options.onError ?? console.error)(error);
  }
}

/** Takes a push into `texts`, and returns its step's text and details if they have changed. */
function textAfter(texts, { method, data }) {
  const ends = method === "node_execution_event" && ENDS_TEXT.includes(data.status);
  if (!ends && method !== "text_delta") return null;
  const agent = data.agent || (data.graph_id === "chat" ? null : data.graph_id);
  const key = `${agent ?? ""}\n${data.node_exec_id}`;
  const before = texts.get(key);
  let after;
  if (ends) {
    texts.delete(key);
    const [text, ...more] = data.output_data.text ?? [];
    if (typeof text !== "string" || more.length) return null;
    after = { start: 0, text };
  } else {
    after = joined(before, data.offset, [...data.text]);
    texts.set(key, after);
  }
  if (after.text === before?.text && after.start === before.start) return null;
  return [after.text, { nodeId: data.node_id, agent, partial: after.start > 0 }];
}

// Offsets count code points, which a string's length does not.
function joined(before, offset, codePoints) {
  const end = offset + codePoints.length;
  if (!before || offset === 0 || offset < before.start || offset > before.end) {
    return { start: offset, end, text: codePoints.join("") };
  }
  const text = before.text + codePoints.slice(before.end - offset).join("");
  return { start: before.start, end: Math.max(end, before.end), text };
}

function placeOf({ cursor }) {
  return cursor === "now" || cursor === "start" ? null : cursor;
}

function defaultUrl() {
  return new URL("ws", import.meta.url).href.replace(/^http/, "ws");
}

function expiryOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).exp * 1000;
  } catch {
    return NaN;
  }
}
