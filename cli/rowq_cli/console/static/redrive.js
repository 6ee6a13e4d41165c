// Starting a redrive, and showing how far it has got.

import { call } from "./api.js";
import { known } from "./counts.js";
import { openDialog } from "./dialog.js";
import { button, field, fill, h, input } from "./dom.js";
import { counted, number } from "./format.js";
import { problem, toast } from "./notices.js";
import { poll } from "./polling.js";

const EVERY_MS = 700;

/** Redrive the given `ids`, or the messages that match `filter`, or with neither, all messages. */
export function openRedrive(queue, { ids, filter }, onStarted) {
  const held = known.get(queue)?.available;
  const every = held ? `every message (about ${number(held)})` : "every message";
  const unpicked = filter ? "every message that matches" : every;
  openDialog({
    title: `Redrive ${ids ? counted(ids.length, "message") : unpicked}?`,
    content: [
      h("p", `Each leaves ${queue} and arrives as a new message. Any that are in flight stay.`),
      filter && h("pre.body", filter),
      h(
        "div.pair",
        field("To", input({ name: "to", placeholder: "The queue that it failed in" })),
        field(
          "Per second",
          input({ name: "rate", type: "number", min: 1, placeholder: "No limit" }),
        ),
      ),
    ],
    verb: "Redrive",
    async act({ to, rate }) {
      const order = { ids, filter, to: to.trim() || null, per_second: rate ? Number(rate) : null };
      onStarted(await call("Redrive", { queue, ...order }));
    },
  });
}

/** This also shows a task that is already running, whoever started it. */
export function redriveProgress(queue, signal, { onDone }) {
  const [words, trouble] = [h("p", { role: "status" }), h("div")];
  const bar = h("progress", { "aria-label": "Redrive" });
  const control = button("", stopOrDismiss);
  const element = h("div.card.redrive", { hidden: true }, h("div", words, bar, trouble), control);
  const onError = (error) => fill(trouble, problem(error));
  let task, picked, following;

  function follow(started, howManyPicked = 0) {
    picked = howManyPicked;
    following?.abort();
    following = new AbortController();
    const until = AbortSignal.any([signal, following.signal]);
    const look = async () =>
      draw(await call("Progress", { queue, started_ms: task.started_ms }, until));
    draw(started);
    poll(look, { signal: until, onError, everyMs: EVERY_MS });
  }

  function draw(latest) {
    task = latest;
    element.hidden = !task || task.dry_run;
    if (element.hidden || task.done) following.abort();
    if (element.hidden) return;
    fill(trouble);
    words.textContent = progressOf(task, picked);
    element.dataset.status = task.status;
    bar.hidden = task.done;
    bar.max = Math.max(task.to_move, task.moved, 1);
    bar.value = task.moved;
    control.textContent = task.done ? "Dismiss" : "Stop";
    if (task.done) onDone();
  }

  function stopOrDismiss() {
    if (task.done) element.hidden = true;
    else call("StopRedrive", { queue, started_ms: task.started_ms }).then(draw, onError);
  }

  call("Progress", { queue }, signal).then(
    (found) => found && !task && follow(found),
    (error) => {
      // Progress is optional for a caller who may not list tasks. The page reports a missing queue.
      if (signal.aborted || ["AccessDenied", "QueueNotFound"].includes(error.kind)) return;
      toast(`Cannot tell whether a redrive is under way. ${error.message}`);
    },
  );
  return { element, follow };
}

function progressOf({ status, moved, to_move: toMove, destination, failure }, picked) {
  const sofar = counted(moved, "message") + (destination ? ` to ${destination}` : "");
  switch (status) {
    case "COMPLETED":
      if (moved >= picked) return `Redrove ${sofar}.`;
      return `Redrove ${sofar}. Skipped ${number(picked - moved)}: gone, or held up by a receiver.`;
    case "CANCELLED":
      return `Stopped after redriving ${sofar}. The rest are still here.`;
    case "FAILED":
      return `Failed after redriving ${sofar}. ${failure}`;
    case "CANCELLING":
      return `Stopping, with ${sofar} moved…`;
    default:
      return `Redriving: ${number(moved)} moved, of about ${number(toMove)} to look at`;
  }
}
