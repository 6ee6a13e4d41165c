// The tabs that list a queue's messages and its archive: searching, and acting on all that match.

import { Blank, Button, Segments } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { TASK_WORDS } from "../components/notices.js";
import { remembered } from "../lib/cell.js";
import { html } from "../lib/html.js";
import { go, linkFor, messageIdIn, queueLink } from "../lib/router.js";
import { denial } from "../lib/service.js";
import { useState } from "../vendor/hooks.js";
import { Causes } from "./causes.js";
import { MessageList } from "./message-list.js";
import { described, viewOf } from "./search.js";
import { TASK_ACTIONS, TaskDialog } from "./task-dialog.js";

const STATES = Object.entries({
  "": "All",
  AVAILABLE: "Available",
  IN_FLIGHT: "In flight",
  DELAYED: "Delayed",
  BACKING_OFF: "Backing off",
});
const HOUR_MS = 3_600_000;
const PERIODS = Object.entries({
  "1h": "Last hour",
  "24h": "Last day",
  "168h": "Last week",
  other: "Between",
});

export function MessagesTab(/** @type {QueueProps} */ { queue, details }) {
  const view = viewOf(queue.name);
  const { search, state, cause } = view.use();
  const change = (changes) => view.set({ ...view.value, opened: "", ...changes });
  const selection = { search, cause };
  const isNarrowed = Boolean(described(selection));
  const holdsDeadLetters = details.sources.length > 0;
  const kind = holdsDeadLetters ? "REDRIVE" : "MOVE";

  function bulk(/** @type {TaskKind} */ each) {
    const dialog = html`<${TaskDialog} queue=${queue.name} kind=${each} which=${selection} />`;
    const byState = state
      ? "A task cannot choose by state. Select the messages, or show All."
      : undefined;
    return html`<${Button} denied=${denial(details, TASK_ACTIONS[each]) ?? byState}
      onClick=${() => openDialog(dialog)}>
      ${TASK_WORDS[each].verb} ${isNarrowed ? "all matches" : "all"}
    <//>`;
  }
  return html`
    ${
      holdsDeadLetters &&
      html`<${Causes} queue=${queue} details=${details} chosen=${cause}
        onChoose=${(chosen) => change({ cause: chosen })} />`
    }
    <div class="filters">
      <${Segments} label="State" options=${STATES} value=${state}
        onChange=${(to) => change({ state: to })} />
      <${SearchBox} view=${view} />
      <div class="actions">${bulk(kind)}${isNarrowed && bulk("CANCEL")}</div>
    </div>
    <${MessageList} view=${view} details=${details} kind=${kind}
      request=${{ queue: queue.name, selection, state: state || null }} />`;
}

export function ArchiveTab(/** @type {QueueProps} */ { queue: { name }, details }) {
  const view = viewOf(name, "archive");
  const period = remembered(`period ${name}`, { length: "24h", from: "", to: "" });
  const [{ search }, { length, from, to }] = [view.use(), period.use()];
  // The period stands still, so that a replay covers what was listed.
  const [nowMs, setNowMs] = useState(Date.now());
  if (!details.settings.archive) {
    return html`<div class="card"><${Blank} title="This queue has no archive">
      <p>An archive keeps messages after they have been processed, so that you can look them up and
        replay them. Set an${" "}
        <a href=${queueLink(name, "settings")}>archive period</a> to start one.</p>
    <//></div>`;
  }
  function change(/** @type {object} */ changes) {
    period.set({ ...period.value, ...changes });
    setNowMs(Date.now());
  }
  const selection =
    length === "other"
      ? { search, since_ms: Date.parse(from) || 0, until_ms: Date.parse(to) || nowMs }
      : { search, since_ms: nowMs - Number.parseInt(length, 10) * HOUR_MS, until_ms: nowMs };
  const time = (key, label, value) => html`<input type="datetime-local" aria-label=${label}
    value=${value} onChange=${({ target }) => change({ [key]: target.value })} />`;
  const replay = () =>
    openDialog(html`<${TaskDialog} queue=${name} kind="REPLAY" which=${selection} />`);
  return html`
    <div class="filters">
      <${Segments} label="Sent" options=${PERIODS} value=${length}
        onChange=${(each) => change({ length: each })} />
      ${length === "other" && [time("from", "From", from), time("to", "To", to)]}
      <${SearchBox} view=${view} />
      <div class="actions">
        <${Button} denied=${denial(details, TASK_ACTIONS.REPLAY)} onClick=${replay}>
          Replay ${search ? "all matches" : "this period"}<//>
      </div>
    </div>
    <${MessageList} view=${view} details=${details} onRefresh=${() => change({})}
      request=${{ queue: name, selection, state: "ARCHIVED" }} />`;
}

function SearchBox(/** @type {{view: ReturnType<typeof viewOf>}} */ { view }) {
  const { typed } = view.use();
  const search = (text) =>
    view.set({ ...view.value, typed: text, search: messageIdIn(text) ?? text, opened: "" });
  function submit(/** @type {Event} */ event) {
    event.preventDefault();
    const link = /^(arn|https?):/.test(typed.trim()) && linkFor(typed);
    if (link) go(link);
    else search(typed);
  }
  function onInput({ target: { value } }) {
    if (!value || messageIdIn(value)) search(value);
    else view.set({ ...view.value, typed: value });
  }
  return html`<form role="search" onSubmit=${submit}>
    <input type="search" data-key="/" aria-label="Search the messages" value=${typed}
      onInput=${onInput}
      placeholder="Search for text, name=value, an id or a filter" />
  </form>`;
}
