// Each queue's latest counts, and the history of its depth since this tab was opened.

import { call } from "./api.js";
import { h } from "./dom.js";
import { duration } from "./format.js";

const MAX_COUNTED = 100;
const HISTORY_MS = 15 * 60_000;
// A queue's dead-letter sources rarely change and need an extra call, so they are cached.
const SOURCES_FOR_MS = 60_000;

export const known = new Map();

export async function count(names, signal) {
  const queues = names.slice(0, MAX_COUNTED);
  const nowMs = Date.now();
  const stale = queues.filter((name) => !(known.get(name)?.sourcesMs > nowMs - SOURCES_FOR_MS));
  for (const found of await call("Count", { queues, with_sources: stale }, signal)) {
    const before = known.get(found.name) ?? { sources: [], history: [] };
    const history = before.history.filter(({ atMs }) => atMs > nowMs - HISTORY_MS);
    if (!found.error) history.push({ atMs: nowMs, depth: found.available });
    const sourcesMs = found.sources ? nowMs : before.sourcesMs;
    const { sources } = before;
    known.set(found.name, { sources, ...found, history, sourcesMs, countedMs: nowMs });
  }
}

export function forgetSources() {
  for (const queue of known.values()) queue.sourcesMs = undefined;
}

export const hasDeadLetters = (queue) => queue.sources.length > 0 && queue.available > 0;

export function oldest(queue) {
  return queue.available || queue.in_flight ? duration(queue.oldest_age_seconds) : "–";
}

export function badges(queue) {
  const tone = hasDeadLetters(queue) ? "bad" : "plain";
  return [
    queue.sources.length > 0 && h(`span.badge.${tone}`, "Dead letters"),
    queue.paused && h("span.badge.warn", "Paused"),
  ];
}
