// Small parts that every page uses.

import { useAction } from "../lib/activity.js";
import { Cell } from "../lib/cell.js";
import { duration, fromNow, moment, number } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { queueLink } from "../lib/router.js";
import { health, service } from "../lib/service.js";
import { useEffect, useState } from "../vendor/hooks.js";

const COPIED_MS = 2_000;

const second = new Cell(0);
setInterval(() => second.set(second.value + 1), 1_000);

/**
 * `denied` says why the button cannot be used. It can still take the focus, so that the reason can
 * be read. The second click of a double click is ignored, because the button may have changed.
 * @param {{kind?: string, denied?: string, busy?: boolean, shortcut?: string,
 *   onClick?: () => unknown, children?: unknown}} props
 */
export function Button({ kind = "plain", denied, busy, shortcut, onClick, ...rest }) {
  function click(/** @type {MouseEvent} */ event) {
    if (denied || busy || event.detail > 1) event.preventDefault();
    else onClick?.();
  }
  return html`<button type="button" class=${kind} title=${denied} data-key=${shortcut}
    aria-disabled=${denied ? "true" : undefined} aria-busy=${busy ? "true" : undefined}
    onClick=${click} ...${rest} />`;
}

/**
 * A button for an action that is easy to undo, and so needs no confirmation.
 * @param {{doing: string, work: () => Promise<import("../lib/activity.js").Outcome>}} props
 */
export function ActionButton({ doing, work, ...rest }) {
  const { run, isBusy } = useAction();
  return html`<${Button} busy=${isBusy} onClick=${() => run(doing, work)} ...${rest} />`;
}

export function CopyButton(/** @type {{text: string, what: string}} */ { text, what }) {
  const [result, setResult] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setResult(""), COPIED_MS);
    return () => clearTimeout(timer);
  }, [result]);
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setResult("Copied"),
      () => setResult("Not copied"),
    );
  return html`<${Button} kind="quiet" aria-label=${result || `Copy ${what}`} onClick=${copy}>
    ${result || "Copy"}<//>`;
}

export function Badge({ tone, children }) {
  return html`<span class=${classes("badge", tone)}>${children}</span>`;
}

export function QueueLink(/** @type {{name: string}} */ { name }) {
  return html`<a href=${queueLink(name)}>${name}</a>`;
}

/** A time relative to now, which keeps itself up to date. */
export function Time(/** @type {{ms: number, exact?: boolean}} */ { ms, exact }) {
  second.use();
  const text = exact ? `${moment(ms)} · ${fromNow(ms)}` : fromNow(ms);
  // Inside an alert, a screen reader would otherwise announce every second.
  return html`<time aria-live="off" datetime=${new Date(ms).toISOString()}
    title=${moment(ms)}>${text}</time>`;
}

export function CountCells(/** @type {{counts: Counts}} */ { counts }) {
  const { available, in_flight, delayed, oldest_age_seconds } = counts;
  const cell = (label, isSome, text) =>
    html`<td class=${classes("number", !isSome && "zero")} data-label=${label}>${text}</td>`;
  const isAging = available + in_flight > 0;
  return [
    cell("Available", available, number(available)),
    cell("In flight", in_flight, number(in_flight)),
    cell("Delayed", delayed, number(delayed)),
    cell("Oldest", isAging, isAging ? duration(oldest_age_seconds) : "–"),
  ];
}

/** Facts with an empty value are left out. */
export function Facts(/** @type {{facts: [unknown, unknown][]}} */ { facts }) {
  const shown = facts.filter(([, value]) => value || value === 0);
  return html`<dl class="facts">
    ${shown.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}
  </dl>`;
}

export function Blank({ title, level = "h2", children }) {
  return html`<div class="blank"><${level}>${title}<//>${children}</div>`;
}

/** A `rowq` command to suggest, with the options that reach the service on screen. */
export function Command(/** @type {{words: string}} */ { words }) {
  const about = service.use();
  return about && html`<p><code>rowq ${words}${about.connection_options}</code></p>`;
}

export function Problem({ children }) {
  return html`<p class="problem" role="alert">${children}</p>`;
}

/**
 * Show a resource's data through `children`, and say so if it is missing or out of date.
 * @template T
 * @param {{resource: import("../lib/polling.js").Resource<T>, what: string,
 *   children: (data: T) => unknown}} props
 */
export function Loaded({ resource: { data, error, loadedMs }, what, children }) {
  const age = loadedMs && html` What is shown is from <${Time} ms=${loadedMs} />.`;
  const again = error?.kind === "Unavailable" && " Trying again.";
  const loading = html`<p class="loading">Loading ${what}…</p>`;
  // The notice of an outage already says that the page is out of date.
  const isSaid = health.use().error && again && data !== undefined;
  return html`
    ${error && !isSaid && html`<${Problem}>Cannot load ${what}. ${error.message}${again}${age}<//>`}
    ${data === undefined ? !error && loading : children(data)}`;
}

/**
 * @param {{label: string, options: [string, string][], value: string,
 *   onChange: (value: string) => void}} props
 */
export function Segments({ label, options, value, onChange }) {
  const option = ([each, text]) => html`<label>
    <input type="radio" name=${label} checked=${each === value} onChange=${() => onChange(each)} />
    ${text}</label>`;
  return html`<div class="segments" role="radiogroup" aria-label=${label}>
    ${options.map(option)}
  </div>`;
}
