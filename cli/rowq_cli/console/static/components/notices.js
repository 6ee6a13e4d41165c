// The cards that report tasks and the user's own actions, and the tray that shows them on any page.

import { activity, amend } from "../lib/activity.js";
import { call } from "../lib/api.js";
import { remembered } from "../lib/cell.js";
import { counted, number } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { go, queueLink, route } from "../lib/router.js";
import { taskKey, tasks } from "../lib/service.js";
import { showStrays } from "../queue/search.js";
import { useEffect } from "../vendor/hooks.js";
import { ActionButton, Button, QueueLink, Time } from "./controls.js";

const SUCCESS_SHOWN_MS = 8_000;
const MAX_IN_TRAY = 3;
const MAX_REMEMBERED = 100;

export const TASK_WORDS = {
  REDRIVE: { verb: "Redrive", doing: "Redriving", done: "Redrove" },
  MOVE: { verb: "Move", doing: "Moving", done: "Moved" },
  CANCEL: { verb: "Delete", doing: "Deleting", done: "Deleted" },
  REPLAY: { verb: "Replay", doing: "Replaying", done: "Replayed" },
};

/** By task: how many messages its dry run counted, and whether the user has seen its result. */
const notes = remembered(
  "tasks",
  /** @type {Record<string, {expected?: number, isDismissed?: boolean}>} */ ({}),
  localStorage,
);

export function noteTask(/** @type {Task} */ task, /** @type {object} */ changes) {
  const key = taskKey(task);
  const all = Object.entries({ ...notes.value, [key]: { ...notes.value[key], ...changes } });
  notes.set(Object.fromEntries(all.slice(-MAX_REMEMBERED)));
}

/** A success leaves by itself. Anything else stays until it is dismissed. */
function Notice({ state, onDismiss, atMs, actions, children }) {
  useEffect(() => {
    if (state !== "done" || !onDismiss) return;
    const timer = setInterval(() => document.hidden || onDismiss(), SUCCESS_SHOWN_MS);
    return () => clearInterval(timer);
  }, [state]);
  const dismiss = html`<${Button} kind="quiet" aria-label="Dismiss" onClick=${onDismiss}>✕<//>`;
  return html`<li class=${classes("notice", state)}>
    <span class="sign" aria-hidden="true" />
    <div>${children}<small><${Time} ms=${atMs} /></small></div>
    ${actions}${onDismiss && state !== "busy" && dismiss}
  </li>`;
}

/** @param {{entry: import("../lib/activity.js").Entry, inTray?: boolean}} props */
export function ActionNotice({ entry: { id, state, text, href, atMs }, inTray }) {
  const dismiss = inTray && (() => amend(id, { isDismissed: true }));
  return html`<${Notice} state=${state} atMs=${atMs} onDismiss=${dismiss}>
    <p>${text}${state === "busy" && "…"} ${href && html`<a href=${href}>Follow it</a>`}</p>
  <//>`;
}

export function TaskNotice(/** @type {{task: Task, inTray?: boolean}} */ { task, inTray }) {
  const { expected } = notes.use()[taskKey(task)] ?? {};
  const { doing, done, verb } = TASK_WORDS[task.kind];
  const messages = counted(task.count, "message");
  const isElsewhere = task.destination && task.destination !== task.queue;
  const to = isElsewhere && html` to <${QueueLink} name=${task.destination} />`;
  const where = html` from <${QueueLink} name=${task.queue} />${to}`;

  if (!task.done) {
    const work = () => call("StopTask", { handle: task.handle }).then(() => null);
    const stop = html`<${ActionButton} doing="Stopping the task" work=${work}>Stop<//>`;
    // The service's own estimate counts the whole queue, even if the task has a filter.
    const progress = expected ? { value: task.count, max: expected } : {};
    return html`<${Notice} state="busy" atMs=${task.started_ms} actions=${task.handle && stop}>
      <p>${task.handle ? doing : `Stopping ${doing.toLowerCase()}`}${where}:${" "}
        ${expected ? `${number(task.count)} of ${number(expected)}` : `${messages} so far`}</p>
      <progress aria-label=${`${verb} progress`} ...${progress} />
    <//>`;
  }

  const skipped = task.status === "COMPLETED" && expected ? expected - task.count : 0;
  const start = { FAILED: "Failed after", CANCELLED: "Stopped after" }[task.status];
  const lead = start && !task.only_left_messages ? `${start} ${doing.toLowerCase()}` : done;
  function show() {
    showStrays(task.queue);
    go(queueLink(task.queue));
  }
  return html`<${Notice} state=${task.status === "FAILED" || skipped > 0 ? "failed" : "done"}
      atMs=${task.started_ms} onDismiss=${inTray && (() => noteTask(task, { isDismissed: true }))}>
    <p>${lead} ${messages}${where}. ${task.failure}
      ${skipped > 0 && `Skipped ${number(skipped)} that had gone or were in flight.`}</p>
    ${task.left_strays && html`<${Button} onClick=${show}>Show the messages sent here directly<//>`}
  <//>`;
}

export function Tray() {
  const noted = notes.use();
  const isOnActivity = route.use()[0] === "activity";
  const shown = [
    ...activity
      .use()
      .filter((entry) => !entry.isDismissed)
      .map((entry) => html`<${ActionNotice} key=${entry.id} entry=${entry} inTray />`),
    ...(tasks.use() ?? [])
      .filter((task) => !noted[taskKey(task)]?.isDismissed)
      .toSorted((one, other) => Number(one.done) - Number(other.done))
      .map((task) => html`<${TaskNotice} key=${taskKey(task)} task=${task} inTray />`),
  ];
  const others = shown.length - MAX_IN_TRAY;
  const more = html`<li class="notice more">
    <a href="#/activity">${others} more in Activity</a>
  </li>`;
  return html`<aside class="tray" aria-label="Notices" aria-live="polite" hidden=${isOnActivity}>
    <ul>${shown.slice(0, MAX_IN_TRAY)}${others > 0 && more}</ul>
  </aside>`;
}
