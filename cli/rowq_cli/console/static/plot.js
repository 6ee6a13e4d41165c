// A queue's depth over time, from zero to its peak.

import { duration, number } from "./format.js";

const WIDTH = 100;
const HEIGHT = 30;
const LEAST_SPAN_MS = 30_000;
// A longer gap between samples is not joined by a line, because the depth then is unknown.
const GAP_MS = 90_000;

export function plot(history) {
  const { peak, spanMs } = extent(history);
  const endMs = history.at(-1).atMs;
  const runs = [];
  history.forEach(({ atMs, depth }, index) => {
    if (index === 0 || atMs - history[index - 1].atMs > GAP_MS) runs.push([]);
    runs.at(-1).push([WIDTH * (1 - (endMs - atMs) / spanMs), HEIGHT * (1 - depth / (peak || 1))]);
  });
  const area = (run) => `M${run[0][0]},${HEIGHT}L${run.join(" ")}V${HEIGHT}Z`;

  const drawing = svg("svg", {
    class: "plot",
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": caption(history),
  });
  drawing.append(
    svg("path", { class: "axis", d: `M0,${HEIGHT}H${WIDTH}` }),
    svg("path", { class: "area", d: runs.map(area).join("") }),
    svg("path", { class: "line", d: runs.map((run) => `M${run.join(" ")}h0`).join("") }),
    svg("path", { class: "latest", d: `M${runs.at(-1).at(-1)}h0` }),
  );
  return drawing;
}

export function caption(history) {
  const { peak, spanMs } = extent(history);
  return `Depth, last ${duration(spanMs / 1000)} · peak ${number(peak)}`;
}

function extent(history) {
  return {
    peak: Math.max(...history.map(({ depth }) => depth)),
    spanMs: Math.max(LEAST_SPAN_MS, history.at(-1).atMs - history[0].atMs),
  };
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
