// What makes a queue need attention, and the samples that tell whether a backlog is growing.

import { counted, duration, listed, number, total } from "./format.js";

const OLD_S = 15 * 60;
const NEAR_EXPIRY = 0.8;
const KEPT_MS = 15 * 60_000;
const TREND_MS = 5 * 60_000;
const TREND_SAMPLES = 3;
const LEAST_GROWTH = 10;
const LEAST_GROWTH_SHARE = 0.1;

/** The kinds of trouble, the most urgent first. */
export const KINDS = {
  dead: { title: "Dead letters", tone: "bad" },
  webhook: { title: "Failing webhooks", tone: "bad" },
  backlog: { title: "Old or growing backlogs", tone: "warn" },
  paused: { title: "Paused", tone: "warn" },
  limited: { title: "Held back by a limit", tone: "info" },
};

/**
 * @typedef {{atMs: number, depth: number}} Sample
 * @typedef {{kind: keyof typeof KINDS | "error", text: string, tone?: string}} Trouble
 */

/** @type {Map<string, Sample[]>} */
const samples = new Map();

export const samplesOf = (/** @type {string} */ name) => samples.get(name) ?? [];

export function addSample(/** @type {Queue} */ queue) {
  if (queue.error) return;
  const atMs = Date.now();
  const kept = samplesOf(queue.name).filter((sample) => atMs - sample.atMs < KEPT_MS);
  samples.set(queue.name, [...kept, { atMs, depth: queue.available }]);
}

export function troublesOf(/** @type {Queue} */ queue, /** @type {boolean} */ holdsDeadLetters) {
  /** @type {Trouble[]} */
  const found = [];
  const add = (/** @type {keyof typeof KINDS} */ kind, text, tone = KINDS[kind].tone) =>
    found.push({ kind, text, tone });
  if (queue.error) {
    found.push({ kind: "error", text: "Cannot be counted", tone: "bad" });
    return found;
  }
  const ageS = queue.oldest_age_seconds;
  if (holdsDeadLetters && total(queue)) add("dead", counted(total(queue), "dead letter"));
  if (queue.webhook?.failures) {
    add("webhook", "Webhook failing");
  }
  if (ageS >= NEAR_EXPIRY * queue.retention_seconds) {
    const text = `Oldest expires in ${duration(queue.retention_seconds - ageS)}`;
    add(holdsDeadLetters ? "dead" : "backlog", text, "bad");
  } else if (!holdsDeadLetters && queue.available && ageS >= OLD_S) {
    add("backlog", `Waiting for ${duration(ageS)}`);
  }
  const growth = !holdsDeadLetters && describedGrowth(samplesOf(queue.name));
  if (growth) add("backlog", growth);
  if (queue.paused) add("paused", "Paused");
  if (queue.held_back_by.length) {
    add("limited", `Held back by ${listed(queue.held_back_by)}`);
  }
  return found;
}

/** It gives what was counted, because a rate from a few seconds would exaggerate one burst. */
function describedGrowth(/** @type {Sample[]} */ all) {
  const recent = all.filter((sample) => Date.now() - sample.atMs < TREND_MS);
  if (recent.length < TREND_SAMPLES) return "";
  const [first, [previous, last]] = [recent[0], recent.slice(-2)];
  const growth = last.depth - first.depth;
  const isGrowing =
    last.depth >= previous.depth &&
    growth >= Math.max(LEAST_GROWTH, first.depth * LEAST_GROWTH_SHARE);
  const span = duration((last.atMs - first.atMs) / 1_000);
  return isGrowing ? `Grew by ${number(growth)} in ${span}` : "";
}
