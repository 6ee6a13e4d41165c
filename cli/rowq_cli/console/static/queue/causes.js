// A dead-letter queue's messages, grouped by the cause of their last failure.

import { Button, Loaded, Time } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { call } from "../lib/api.js";
import { counted, number } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { denial } from "../lib/service.js";
import { visible, visibleText } from "../lib/text.js";
import { useState } from "../vendor/hooks.js";
import { TASK_ACTIONS, TaskDialog } from "./task-dialog.js";

// A call reads up to 1,000 messages.
const MAX_CALLS = 10;
const SHOWN = 5;

/** @param {QueueProps & {chosen: string | null, onChoose: (cause: string | null) => void}} props */
export function Causes({ queue, details, chosen, onChoose }) {
  const [limit, setLimit] = useState(SHOWN);
  const resource = useResource([queue.name, queue.available > 0], async (signal, show) => {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (let [calls, token] = [1, /** @type {string | null} */ (null)]; ; calls += 1) {
      const page = await call("Causes", { queue: queue.name, token }, signal);
      for (const [cause, count] of Object.entries(page.causes)) {
        counts.set(cause, (counts.get(cause) ?? 0) + count);
      }
      token = page.token;
      const tally = {
        causes: [...counts].sort((one, other) => other[1] - one[1]),
        isWhole: !token,
      };
      if (!token || calls === MAX_CALLS) return tally;
      show(tally);
    }
  });

  function shown({ causes, isWhole }) {
    const all = causes.reduce((sum, [, count]) => sum + count, 0);
    function row([cause, count]) {
      const isChosen = cause === chosen;
      const text = cause || "No recorded failure";
      const dialog = html`<${TaskDialog} queue=${queue.name} kind="REDRIVE"
        which=${{ search: "", cause }} />`;
      return html`<li key=${cause} class=${classes(isChosen && "chosen")}>
        <button class="cause" aria-pressed=${isChosen}
          onClick=${() => onChoose(isChosen ? null : cause)}>
          <b>${number(count)}</b>
          <svg viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true">
            <rect width="100" height="6" /><rect width=${(100 * count) / all} height="6" /></svg>
          <span class=${classes(cause ? "mono" : "muted")}>${visible(text)}</span>
        </button>
        <${Button} aria-label=${`Redrive ${visibleText(text)}`}
          denied=${denial(details, TASK_ACTIONS.REDRIVE)}
          onClick=${() => openDialog(dialog)}>Redrive<//>
      </li>`;
    }
    const others = causes.length - limit;
    return (
      all > 0 &&
      html`<section class="card causes" aria-labelledby="causes">
        <header><h2 id="causes">Causes</h2>
          <small>Of ${isWhole ? "all" : "the first"} ${counted(all, "message")}
            ${resource.loadedMs && html`, read <${Time} ms=${resource.loadedMs} />`}</small>
        </header>
        <ul>${causes.slice(0, limit).map(row)}</ul>
        ${
          others > 0 &&
          html`<div class="more"><${Button} kind="quiet" onClick=${() => setLimit(limit * 4)}>
            Show more of ${counted(others, "other cause")}<//></div>`
        }
      </section>`
    );
  }
  return html`<${Loaded} resource=${resource} what="the causes">${shown}<//>`;
}
