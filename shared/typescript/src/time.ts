/** Waits that a signal cuts short. None leaves a timer behind to keep the process alive. */

type Work<T> = (signal: AbortSignal) => Promise<T>;

// `setTimeout` takes anything longer for 1 ms.
const LONGEST_MS = 2 ** 31 - 1;

/** Calls `listener` when or if `signal` is aborted. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  // Listening to a copy, since Node.js warns of a leak at one signal's eleventh listener.
  const copy = AbortSignal.any([signal]);
  if (copy.aborted) listener();
  copy.addEventListener("abort", listener);
  return () => copy.removeEventListener("abort", listener);
}

/** Stops waiting for `promise` if `signal` is aborted. */
export async function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  let stopListening = () => {};
  const aborted = new Promise<never>((_, reject) => {
    stopListening = onAbort(signal, () => reject(signal.reason));
  });
  return Promise.race([promise, aborted]).finally(stopListening);
}

/** Waits up to `ms` for `promise` to settle, and never throws. */
export async function waitUpTo(ms: number, promise: Promise<unknown>): Promise<void> {
  await within(ms, (late) => unlessAborted(promise, late)).catch(() => {});
}

/** Jittered, so that agents do not all come back at once. */
export function backoff(failures: number, longestMs: number): number {
  return (Math.min(longestMs, 100 * 2 ** failures) * (1 + Math.random())) / 2;
}

export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  if (ms <= 0) return;
  let timer: ReturnType<typeof setTimeout>;
  const elapsed = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  await unlessAborted(elapsed, signal).finally(() => clearTimeout(timer));
}

/** Gives `work` a signal that follows `signal` only after `ms`, counted from now at the earliest. */
export async function withGrace<T>(ms: number, signal: AbortSignal, work: Work<T>): Promise<T> {
  const late = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const stopListening = onAbort(signal, () => {
    timer = setTimeout(() => late.abort(signal.reason), Math.min(ms, LONGEST_MS));
  });
  try {
    return await work(late.signal);
  } finally {
    stopListening();
    clearTimeout(timer);
  }
}

export function within<T>(ms: number, work: Work<T>): Promise<T> {
  const tooLate = new DOMException(`no answer in ${ms / 1000} s`, "TimeoutError");
  return withGrace(ms, AbortSignal.abort(tooLate), work);
}
