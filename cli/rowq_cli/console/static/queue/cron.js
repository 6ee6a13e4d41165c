// A queue's cron jobs, with their next times.

import { ActionButton, Badge, Blank, Button, Loaded, Time } from "../components/controls.js";
import { Confirm, FormDialog, openDialog } from "../components/dialog.js";
import { AttributesField, Field, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { counted, moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { denial } from "../lib/service.js";
import { visible } from "../lib/text.js";

const EVERY_MS = 10_000;
const LATER_TIMES = 2;
const HEADINGS = ["Name", "Schedule", "Next", "Message body"];

export function CronTab(/** @type {QueueProps} */ { queue: { name: queue }, details }) {
  const schedule = { everyMs: () => EVERY_MS };
  const resource = useResource(queue, (signal) => call("CronJobs", { queue }, signal), schedule);
  const denied = denial(details, "PutCronJob");
  const table = (/** @type {CronJob[]} */ jobs) => html`<table class="grid">
    <thead><tr>
      ${HEADINGS.map((title) => html`<th scope="col">${title}</th>`)}
      <th scope="col" class="number">Actions</th>
    </tr></thead>
    <tbody>
      ${jobs.map(
        (job) => html`<${Row} key=${job.name} queue=${queue} job=${job} denied=${denied} />`,
      )}
    </tbody>
  </table>`;
  const none = html`<${Blank} title="No cron jobs">
    <p>A cron job sends a message to this queue on a schedule.</p>
  <//>`;
  return html`<div class="card">
    <div class="toolbar">
      <small>${resource.data && counted(resource.data.length, "cron job")}</small>
      <div class="actions"><${Button} denied=${denied}
        onClick=${() => openDialog(html`<${CreateDialog} queue=${queue} />`)}>
          Create cron job<//>
      </div>
    </div>
    <${Loaded} resource=${resource} what="the cron jobs">
      ${(jobs) => (jobs.length ? table(jobs) : none)}
    <//>
  </div>`;
}

function Row(/** @type {{queue: string, job: CronJob, denied?: string}} */ { queue, job, denied }) {
  const { name, paused, error } = job;
  const [next, ...later] = job.next_ms;
  const [verb, doing] = paused ? ["Resume", "Resuming"] : ["Pause", "Pausing"];
  const toggle = () =>
    call("PauseCronJob", { queue, name, paused: !paused }).then(
      () => `${verb}d the cron job ${name}.`,
    );
  const remove = () =>
    call("DeleteCronJob", { queue, name }).then(() => `Deleted the cron job ${name}.`);
  const confirm = html`<${Confirm} title=${`Delete the cron job ${name}?`} verb="Delete cron job"
      doing=${`Deleting the cron job ${name}`} work=${remove}>
    <p>It will send no more messages to ${queue}.</p><//>`;
  return html`<tr>
    <th scope="row">${name}</th>
    <td class="lines">
      <span class="mono">${job.expression}</span><small>${job.time_zone}</small>
    </td>
    <td class="lines">
      ${paused && html`<${Badge} tone="warn">Paused<//>`}
      ${error && html`<span class="error">Cannot send. ${error}</span>`}
      ${next && html`<span><${Time} ms=${next} exact /></span>`}
      ${later.slice(0, LATER_TIMES).map((ms) => html`<small>${moment(ms)}</small>`)}
    </td>
    <td class="lines mono">${visible(job.preview)}</td>
    <td class="buttons">
      <${ActionButton} aria-label=${`${verb} ${name}`} doing=${`${doing} the cron job ${name}`}
        work=${toggle} denied=${denied}>${verb}<//>
      <${Button} aria-label=${`Delete ${name}`} denied=${denied}
        onClick=${() => openDialog(confirm)}>Delete<//>
    </td>
  </tr>`;
}

function CreateDialog(/** @type {{queue: string}} */ { queue }) {
  const isFifo = queue.endsWith(".fifo");
  const blank = {
    name: "",
    expression: "",
    time_zone: "UTC",
    body: "",
    attributes: [],
    group_id: "",
  };
  const form = useForm(`cron ${queue}`, blank);
  const { name } = form.values;
  const work = () =>
    call("CreateCronJob", { queue, ...form.values }).then(() => `Created the cron job ${name}.`);
  return html`<${FormDialog} title=${`Create a cron job for ${queue}`} form=${form} verb="Create"
      doing=${`Creating the cron job ${name}`} work=${work}>
    <${Field} name="name" label="Name" data-focus />
    <div class="pair">
      <${Field} name="expression" label="Schedule" class="mono" hint="Such as 0 9 * * MON-FRI." />
      <${Field} name="time_zone" label="Time zone" hint="Such as Europe/Paris." />
    </div>
    <${Field} name="body" label="Message body" as="textarea" rows="3" class="mono" />
    <${Field} name="group_id" label="Message group ID"
      hint=${isFifo ? "A group is delivered in order." : "Optional."} />
    <${AttributesField} />
  <//>`;
}
