// Starts a task that moves, replays or deletes messages, after a dry run has counted them.

import { FormDialog } from "../components/dialog.js";
import { Choice, Field, QueueField, useForm } from "../components/forms.js";
import { noteTask, TASK_WORDS } from "../components/notices.js";
import { call, Failure } from "../lib/api.js";
import { counted, moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { nameIn } from "../lib/router.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { described } from "./search.js";

const POLL_MS = 300;

/** The API's action for each kind of task, for checking rights. */
export const TASK_ACTIONS = {
  REDRIVE: "StartSelectiveMoveTask",
  MOVE: "StartSelectiveMoveTask",
  CANCEL: "StartCancelTask",
  REPLAY: "StartReplayTask",
};
const ALL_GO_THERE = "All of them go here, whichever queue each one failed in.";
const REPLAYS_UNFINISHED =
  "Dead letters, and messages that are still in the queue, are copied too if they match. " +
  'For processed messages alone, search for {"attributes": {"Outcome": ["DELETED"]}}.';
const HOMES = { REDRIVE: "The queue where each one failed", REPLAY: "This queue" };

/** A queue runs one task at a time, so a dry run waits until the one before it has stopped. */
let previous = Promise.resolve();

/**
 * @param {{queue: string}} request
 * @param {AbortSignal} signal Aborting it stops the dry run.
 * @param {(task: Task) => void} onProgress
 */
async function dryRun(request, signal, onProgress) {
  if (signal.aborted) return;
  let task = await call("StartTask", { ...request, dry_run: true });
  const { handle } = task;
  while (!task.done) {
    onProgress(task);
    if (signal.aborted && task.status === "RUNNING") await call("StopTask", { handle });
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    task = await call("Task", { queue: request.queue, handle });
  }
  if (task.status !== "COMPLETED" && !task.only_left_messages) {
    throw new Failure({ kind: "Refused", text: `The count did not finish. ${task.failure ?? ""}` });
  }
  onProgress(task);
}

/**
 * @param {{queue: string, kind: TaskKind, which: string[] | Search, onStarted?: () => void}} props
 */
export function TaskDialog({ queue, kind, which, onStarted }) {
  const form = useForm(`${kind} ${queue}`, { to: "", rate: "" });
  // The choice of another queue is not kept, so that it can never apply by accident next time.
  const [isElsewhere, setElsewhere] = useState(kind === "MOVE");
  const to = isElsewhere ? nameIn(form.values.to) : null;
  const request = { queue, kind, which, to };

  const [asked, setAsked] = useState(kind === "MOVE" ? undefined : { to });
  const [progress, setProgress] = useState(/** @type {{of?: object, task?: Task}} */ ({}));
  const current = asked?.to === to ? asked : undefined;
  const task = current && progress.of === current ? progress.task : undefined;
  useEffect(() => {
    if (!current) return;
    const leaving = new AbortController();
    form.setError(null);
    previous = previous
      .then(() =>
        dryRun(request, leaving.signal, (latest) => setProgress({ of: current, task: latest })),
      )
      .catch((error) => {
        if (leaving.signal.aborted) return;
        // A dry run changes nothing, whatever became of it.
        form.setError(Object.assign(Failure.of(error), { uncertain: false }));
        setAsked(undefined);
      });
    return () => leaving.abort();
  }, [current]);

  async function work() {
    const started = await call("StartTask", { ...request, rate: form.values.rate, dry_run: false });
    noteTask(started, { expected: task?.count });
    onStarted?.();
    // The task has its own notice, so this is only for the record of the user's actions.
    const messages = counted(task?.count ?? 0, "message");
    return { text: `Started to ${verb.toLowerCase()} ${messages} of ${queue}.`, isDismissed: true };
  }
  function choose(/** @type {string} */ choice) {
    setElsewhere(choice === "other");
    setAsked(choice === "other" ? undefined : { to: null });
  }

  const { verb } = TASK_WORDS[kind];
  const counting = current ? "Counting…" : "Count the messages";
  const none = task?.count ? undefined : "There is nothing to do.";
  const destinations = Object.entries({ home: HOMES[kind], other: "Another queue" });
  return html`<${FormDialog} title=${`${verb} messages of ${queue}`} form=${form} work=${work}
      doing=${`Starting to ${verb.toLowerCase()} messages of ${queue}`} danger=${kind === "CANCEL"}
      verb=${task?.done ? `${verb} ${counted(task.count, "message")}` : counting}
      denied=${current && (task?.done ? none : "The dry run has not finished.")}
      onSubmit=${current ? undefined : () => setAsked({ to })}>
    <p>${scopeOf(which)}</p>
    ${
      HOMES[kind] &&
      html`<${Choice} name="destination" label="Send them to" options=${destinations}
        value=${isElsewhere ? "other" : "home"} onChange=${choose} />`
    }
    ${
      isElsewhere &&
      html`<${QueueField} name="to" label="Destination queue"
        data-focus=${kind === "MOVE" || undefined}
        hint=${kind === "REDRIVE" ? ALL_GO_THERE : undefined} />`
    }
    ${
      kind !== "CANCEL" &&
      html`<${Field} name="rate" label="Messages a second" placeholder="As fast as possible"
        inputmode="numeric" />`
    }
    <div role="status">
      ${current && html`<${Verdict} kind=${kind} task=${task} to=${to} which=${which} />`}
    </div>
  <//>`;
}

function scopeOf(/** @type {string[] | Search} */ which) {
  if (Array.isArray(which))
    return `Only the ${counted(which.length, "message")} that you selected.`;
  const { since_ms, until_ms } = which;
  const period = until_ms
    ? `sent from ${since_ms ? moment(since_ms) : "any time"} to ${moment(until_ms)}`
    : "";
  const conditions = [described(which), period].filter(Boolean).join(", ");
  return conditions ? `Every message ${conditions}.` : "Every message in the queue.";
}

/** @param {{kind: TaskKind, task?: Task, to: string | null, which: string[] | Search}} props */
function Verdict({ kind, task, to, which }) {
  const messages = html`<b>${counted(task?.count ?? 0, "message")}</b>`;
  if (!task?.done) return html`<p class="verdict"><span>Dry run: ${messages} so far…</span></p>`;
  const fate = {
    REDRIVE: to ? `will move to ${to}` : "will go back",
    MOVE: `will move to ${to}`,
    CANCEL: "will be deleted, and never delivered",
    REPLAY: `will be sent again${to ? ` to ${to}` : ""}, as copies`,
  }[kind];
  const scope = kind === "REPLAY" ? REPLAYS_UNFINISHED : "Messages in flight stay.";
  const later =
    Array.isArray(which) || kind === "REPLAY"
      ? ""
      : " Any that arrive before you confirm are included.";
  return html`<p class="verdict">
    <span>${messages} ${fate}. ${task.failure}<br /><small>${scope}${later}</small></span>
  </p>`;
}
