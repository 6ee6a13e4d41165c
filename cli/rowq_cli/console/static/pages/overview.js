// The first page: what needs attention, and every queue's counts.

import { Badge, Blank, Button, Command, CountCells, Loaded, Time } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { Plot } from "../components/plot.js";
import { call } from "../lib/api.js";
import { Cell, remembered } from "../lib/cell.js";
import { counted, number, total } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { EVERY_MS, SLOW_TIMEOUT_MS, useResource } from "../lib/polling.js";
import { go, linkFor, nameIn, queueLink, usePage } from "../lib/router.js";
import { useIsRestricted, useRight } from "../lib/service.js";
import { visibleText } from "../lib/text.js";
import { addSample, KINDS, samplesOf, troublesOf } from "../lib/trouble.js";
import { CreateQueueDialog } from "../queue/create.js";
import { useMemo } from "../vendor/hooks.js";

const ROWS = 50;
// Each count costs reads, so a round of 1,000 queues is made twice a minute.
const MS_PER_QUEUE = 30;
const RANKS = ["error", ...Object.keys(KINDS)];

/**
 * @typedef {{queues: Queue[], isComplete: boolean, countedMs?: number}} Survey
 * @typedef {{queue: Queue, sources: string[], troubles: import("../lib/trouble.js").Trouble[]}} Row
 */

/** It is kept, so that coming back shows the list at once and in the same place. */
const survey = new Cell(/** @type {Survey | undefined} */ (undefined));
const view = remembered("overview", { text: "", kind: "", sort: "trouble", up: true, rows: ROWS });
const change = (changes) => view.set({ ...view.value, rows: ROWS, ...changes });

const rank = (/** @type {Row} */ { troubles }) =>
  Math.min(RANKS.length, ...troubles.map(({ kind }) => RANKS.indexOf(kind)));

/** @type {Record<string, {title: string, of: (row: Row) => any, isNumber?: boolean}>} */
const COLUMNS = {
  name: { title: "Queue", of: ({ queue }) => queue.name },
  trouble: { title: "Status", of: rank },
  available: { title: "Available", of: ({ queue }) => queue.available, isNumber: true },
  in_flight: { title: "In flight", of: ({ queue }) => queue.in_flight, isNumber: true },
  delayed: { title: "Delayed", of: ({ queue }) => queue.delayed, isNumber: true },
  oldest: { title: "Oldest", of: ({ queue }) => queue.oldest_age_seconds, isNumber: true },
};

async function countAll(/** @type {AbortSignal} */ signal) {
  /** @type {Queue[]} */
  let queues = [];
  for (let token = /** @type {string | null} */ (null); ; ) {
    // The very first page is short, so that it shows at once even if every queue is long.
    const page = await call("Queues", { token, limit: survey.value ? null : ROWS }, signal);
    page.queues.forEach(addSample);
    queues = [...queues, ...page.queues];
    token = page.token;
    if (!token) return survey.set({ queues, isComplete: true, countedMs: Date.now() });
    if (!survey.value?.isComplete) survey.set({ queues, isComplete: false });
  }
}

export function OverviewPage() {
  usePage("Queues");
  const everyMs = () => Math.max(EVERY_MS, (survey.value?.queues.length ?? 0) * MS_PER_QUEUE);
  const resource = useResource("queues", countAll, { everyMs, timeoutMs: SLOW_TIMEOUT_MS });
  const data = survey.use();
  const denied = useRight(["Admin"]) ? undefined : "You lack the admin right on any queue.";
  const create = () => openDialog(html`<${CreateQueueDialog} />`);
  return html`
    <div class="heading">
      <h1>Queues</h1>
      ${data && html`<${Freshness} ...${data} />`}
      <div class="actions">
        <${Button} shortcut="." busy=${resource.isLoading && !data} onClick=${resource.reload}>
          Refresh
        <//>
        <${Button} kind="primary" denied=${denied} onClick=${create}>Create queue<//>
      </div>
    </div>
    <${Loaded} resource=${{ ...resource, data, loadedMs: data?.countedMs }} what="the queues">
      ${(found) => (found.queues.length ? html`<${Queues} ...${found} />` : html`<${NoQueues} />`)}
    <//>`;
}

function Freshness(/** @type {Survey} */ { queues, countedMs }) {
  const text = counted(queues.length, "queue");
  if (!countedMs) return html`<span class="muted">${text} so far, still counting…</span>`;
  return html`<span class="muted">${text}, counted <${Time} ms=${countedMs} /></span>`;
}

function NoQueues() {
  if (useIsRestricted()) {
    return html`<div class="card"><${Blank} title="No queues that you can see">
      <p>The console lists only the queues on which its key or role has a right.</p><//></div>`;
  }
  return html`<div class="card"><${Blank} title="No queues yet">
    <p>Use <b>Create queue</b> above, or any SQS client, or run:</p>
    <${Command} words="create jobs" />
  <//></div>`;
}

function rowsOf(/** @type {Queue[]} */ queues) {
  const byTarget = Map.groupBy(queues, (queue) => queue.dead_letter_queue);
  return queues.map((queue) => {
    const sources = byTarget.get(queue.name)?.map(({ name }) => name) ?? [];
    return { queue, sources, troubles: troublesOf(queue, sources.length > 0) };
  });
}

function Queues(/** @type {Survey} */ { queues, isComplete }) {
  const { text, kind, sort, up, rows } = view.use();
  const all = useMemo(() => rowsOf(queues), [queues]);
  const [name, { of }] = [nameIn(text), COLUMNS[sort]];
  const matching = all
    .filter(({ queue }) => queue.name.toLowerCase().includes(name.toLowerCase()))
    .filter(({ troubles }) => !kind || troubles.some((each) => each.kind === kind))
    .sort(
      (one, other) => (Number(of(one) > of(other)) - Number(of(one) < of(other))) * (up ? 1 : -1),
    );

  /** Enter opens a queue only if there is no doubt which one is meant. */
  function open(/** @type {Event} */ event) {
    event.preventDefault();
    const isExact = all.some(({ queue }) => queue.name === name);
    const only = isComplete && name && matching.length === 1 && matching[0].queue.name;
    const link = linkFor(text) ?? (isExact ? queueLink(name) : only && queueLink(only));
    // An id or an address matches no name, so as a filter it would hide every queue afterwards.
    if (linkFor(text)) change({ text: "" });
    if (link) go(link);
  }
  function onInput({ target, inputType }) {
    const link = inputType === "insertFromPaste" && linkFor(target.value);
    if (link) go(link);
    else change({ text: target.value });
  }

  const shownName = visibleText(name);
  const nothing = html`<${Blank}
    title=${linkFor(text) ? "Press Enter to open it" : "No queue matches"}>
    <p>Looked at ${counted(all.length, "queue")}${name && ` for a name that contains “${shownName}”`}
      ${kind && `, under “${KINDS[kind].title}”`}.</p>
    <${Button} onClick=${() => change({ text: "", kind: "" })}>Show all queues<//><//>`;
  return html`
    <section class="tiles" aria-label="Needs attention">
      ${Object.keys(KINDS).map(
        (each) => html`<${Tile} kind=${each} rows=${all} isComplete=${isComplete} />`,
      )}
    </section>
    <div class="card">
      <form class="toolbar" role="search" onSubmit=${open}>
        <input type="search" data-key="/" aria-label="Find a queue or a message" value=${text}
          placeholder="Filter by name, or paste a queue URL, an ARN or a message id"
          onInput=${onInput} />
        ${
          matching.length < all.length &&
          html`<small>${number(matching.length)} of ${number(all.length)}</small>`
        }
      </form>
      ${matching.length ? html`<${Table} rows=${matching.slice(0, rows)} />` : nothing}
      ${
        matching.length > rows &&
        html`<div class="more"><${Button} onClick=${() => change({ rows: rows * 2 })}>Show more<//>
          <small>${number(rows)} of ${number(matching.length)} are shown</small></div>`
      }
    </div>`;
}

/** @param {{kind: keyof typeof KINDS, rows: Row[], isComplete: boolean}} props */
function Tile({ kind, rows, isComplete }) {
  const found = rows.filter(({ troubles }) => troubles.some((each) => each.kind === kind));
  const messages = found.reduce((sum, { queue }) => sum + total(queue), 0);
  const isChosen = view.use().kind === kind;
  const none = isComplete ? "None" : "None so far";
  return html`<button class=${classes("tile card", found.length && KINDS[kind].tone)}
      aria-pressed=${isChosen} onClick=${() => change({ kind: isChosen ? "" : kind })}>
    <span>${KINDS[kind].title}</span>
    <b>${found.length ? counted(found.length, "queue") : none}</b>
    <small>${found.length ? counted(messages, "message") : "\u00a0"}</small>
  </button>`;
}

function Table(/** @type {{rows: Row[]}} */ { rows }) {
  const { sort, up } = view.use();
  function heading(/** @type {string} */ key) {
    const { title, isNumber } = COLUMNS[key];
    const order = key === sort ? (up ? "ascending" : "descending") : undefined;
    const onClick = () => change({ sort: key, up: key === sort ? !up : !isNumber });
    return html`<th scope="col" class=${classes(isNumber && "number")} aria-sort=${order}>
      <button onClick=${onClick}>${title}</button></th>`;
  }
  return html`<table class="grid queues">
    <thead>
      <tr>${Object.keys(COLUMNS).map(heading)}<th scope="col" class="trend">Trend</th></tr>
    </thead>
    <tbody>${rows.map((row) => html`<${QueueRow} key=${row.queue.name} ...${row} />`)}</tbody>
  </table>`;
}

function QueueRow(/** @type {Row} */ { queue, sources, troubles }) {
  const samples = samplesOf(queue.name);
  const others = sources.length > 1 && ` and ${number(sources.length - 1)} more`;
  const tab = troubles[0]?.kind === "webhook" ? "webhook" : "";
  return html`<tr class=${classes("row", troubles[0]?.tone)}>
    <th scope="row"><a data-row href=${queueLink(queue.name, tab)}>${queue.name}</a></th>
    <td class="status">
      ${troubles.map(({ tone, text }) => html`<${Badge} tone=${tone}>${text}<//>`)}
      ${
        sources.length > 0 &&
        html`<small>${!troubles.length && "Dead letters "}of ${sources[0]}${others}</small>`
      }
      ${!troubles.length && queue.is_limited && html`<small>Has limits</small>`}
    </td>
    ${
      queue.error
        ? html`<td colspan="4">${queue.error}</td>`
        : html`<${CountCells} counts=${queue} />`
    }
    <td class="trend">
      ${
        samples.length > 1 &&
        samples.some(({ depth }) => depth) &&
        html`<${Plot} samples=${samples} />`
      }
    </td>
  </tr>`;
}
