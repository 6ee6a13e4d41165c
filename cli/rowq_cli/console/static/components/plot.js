// The number of a queue's available messages over time, from zero to its peak.

import { duration, number } from "../lib/format.js";
import { html } from "../lib/html.js";

const WIDTH = 100;
const HEIGHT = 30;
const LEAST_SPAN_MS = 30_000;
// A longer gap between samples is not joined by a line, because the depth then is unknown.
const GAP_MS = 90_000;

/** @typedef {import("../lib/trouble.js").Sample[]} Samples */

export function Plot(/** @type {{samples: Samples}} */ { samples }) {
  const { peak, spanMs } = extent(samples);
  const endMs = samples[samples.length - 1].atMs;
  /** @type {number[][][]} */
  const runs = [];
  samples.forEach(({ atMs, depth }, index) => {
    if (index === 0 || atMs - samples[index - 1].atMs > GAP_MS) runs.push([]);
    runs.at(-1)?.push([WIDTH * (1 - (endMs - atMs) / spanMs), HEIGHT * (1 - depth / (peak || 1))]);
  });
  const area = (run) => `M${run[0][0]},${HEIGHT}L${run.join(" ")}V${HEIGHT}Z`;
  return html`<svg class="plot" viewBox=${`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none"
      role="img" aria-label=${caption(samples)}>
    <path class="axis" d=${`M0,${HEIGHT}H${WIDTH}`} />
    <path class="area" d=${runs.map(area).join("")} />
    <path class="line" d=${runs.map((run) => `M${run.join(" ")}h0`).join("")} />
    <path class="latest" d=${`M${runs.at(-1)?.at(-1)}h0`} />
  </svg>`;
}

export function caption(/** @type {Samples} */ samples) {
  const { peak, spanMs } = extent(samples);
  return `Available, last ${duration(spanMs / 1000)} · peak ${number(peak)}`;
}

function extent(/** @type {Samples} */ samples) {
  return {
    peak: Math.max(...samples.map(({ depth }) => depth)),
    spanMs: Math.max(LEAST_SPAN_MS, samples[samples.length - 1].atMs - samples[0].atMs),
  };
}
