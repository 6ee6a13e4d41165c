// Reading from the service. A read that fails is retried, and a hidden tab reads nothing.

import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Failure } from "./api.js";

export const EVERY_MS = 3_000;
/** For a read that goes through every queue. */
export const SLOW_TIMEOUT_MS = 15 * 60_000;
const TIMEOUT_MS = 120_000;
// A slow read is an expensive one, so the next waits at least this many times as long.
const REST_FACTOR = 4;
const IDLE_AFTER_MS = 10 * 60_000;
const IDLE_EVERY_MS = 60_000;

/** "change" follows an action, "recovery" an outage, and "attention" the user's absence. */
const events = new EventTarget();
let touchedMs = Date.now();

const isIdle = () => Date.now() - touchedMs > IDLE_AFTER_MS;

export function announce(/** @type {"change" | "recovery" | "attention"} */ type) {
  events.dispatchEvent(new Event(type));
}

for (const type of ["pointermove", "keydown", "wheel", "visibilitychange"]) {
  const notice = () => {
    const hasReturned = isIdle() || type === "visibilitychange";
    touchedMs = Date.now();
    if (hasReturned) announce("attention");
  };
  document.addEventListener(type, notice, { passive: true });
}

/**
 * @typedef {object} Schedule
 * @property {() => number} [everyMs] Without this, it reads only at the start and after a change.
 * @property {boolean} [isHeartbeat] A heartbeat does not slow down.
 * @property {number} [timeoutMs]
 */

/**
 * Run `read` one at a time until `signal` aborts. Returns a function that starts it again at once.
 * @param {(signal: AbortSignal) => Promise<void>} read
 * @param {(error: Failure) => void} onError
 * @param {Schedule} schedule
 * @param {AbortSignal} [signal]
 */
export function poll(read, onError, schedule, signal = new AbortController().signal) {
  const { everyMs, isHeartbeat, timeoutMs = TIMEOUT_MS } = schedule;
  let timer;
  let current = new AbortController();
  let hasAnswer = false;

  async function run() {
    clearTimeout(timer);
    current.abort();
    hasAnswer = false;
    if (signal.aborted || document.hidden) return;
    current = new AbortController();
    const stopped = AbortSignal.any([signal, current.signal]);
    const startMs = Date.now();
    try {
      await read(AbortSignal.any([stopped, AbortSignal.timeout(timeoutMs)]));
      hasAnswer = !stopped.aborted;
    } catch (error) {
      if (stopped.aborted) return;
      const failure = Failure.of(error);
      hasAnswer = failure.kind !== "Unavailable";
      onError(failure);
    }
    if (stopped.aborted || (hasAnswer && !everyMs)) return;
    const restMs = isIdle() ? IDLE_EVERY_MS : (Date.now() - startMs) * REST_FACTOR;
    const slowedMs = isHeartbeat ? 0 : Math.min(IDLE_EVERY_MS, restMs);
    timer = setTimeout(run, Math.max(hasAnswer && everyMs ? everyMs() : EVERY_MS, slowedMs));
  }

  const catchUp = () => (everyMs || !hasAnswer) && run();
  events.addEventListener("change", run, { signal });
  events.addEventListener("attention", catchUp, { signal });
  if (!isHeartbeat) events.addEventListener("recovery", catchUp, { signal });
  run();
  return run;
}

/**
 * @template T
 * @typedef {object} Resource
 * @property {T} [data] It is kept if a later read fails.
 * @property {number} [loadedMs]
 * @property {Failure} [error]
 * @property {boolean} isLoading
 * @property {() => void} reload
 */

/**
 * A hook that reads while its component is shown. `load` may `show` a partial result first.
 * @template T
 * @param {unknown} key When its JSON changes, the data is dropped and read again.
 * @param {(signal: AbortSignal, show: (partial: T) => void) => Promise<T>} load
 * @param {Schedule} [schedule]
 * @returns {Resource<T>}
 */
export function useResource(key, load, schedule = {}) {
  const id = JSON.stringify(key);
  const [state, setState] = useState({ id, isLoading: true });
  const latest = useRef({ load, reload() {} });
  latest.current.load = load;

  useLayoutEffect(() => {
    const leaving = new AbortController();
    const update = (changes) => setState((old) => ({ ...(old.id === id && old), id, ...changes }));
    async function read(/** @type {AbortSignal} */ signal) {
      update({ isLoading: true });
      const data = await latest.current.load(signal, (partial) => update({ data: partial }));
      update({ data, loadedMs: Date.now(), error: undefined, isLoading: false });
    }
    const onError = (error) => update({ error, isLoading: false });
    latest.current.reload = poll(read, onError, schedule, leaving.signal);
    return () => leaving.abort();
  }, [id]);

  const reload = () => latest.current.reload();
  return state.id === id ? { ...state, reload } : { isLoading: true, reload };
}
