// A queue's webhook, and how its deliveries are going.

import { Badge, Blank, Button, Command, Facts, Time } from "../components/controls.js";
import { Confirm, openDialog } from "../components/dialog.js";
import { call } from "../lib/api.js";
import { counted, duration } from "../lib/format.js";
import { html } from "../lib/html.js";
import { denial } from "../lib/service.js";
import { visible } from "../lib/text.js";

export function WebhookTab(/** @type {QueueProps} */ { queue: { name: queue, webhook }, details }) {
  if (!webhook) {
    return html`<div class="card"><${Blank} title="This queue has no webhook">
      <p>
        A webhook posts each message to a URL. Setting one prints a signing secret, which the
        console never handles, so use the command line:</p>
      <${Command} words=${`webhook put ${queue} URL`} /><//></div>`;
  }
  const { origin, failures, succeeded_ms, failed_ms, paused_until_ms, error } = webhook;
  const work = () =>
    call("DeleteWebhook", { queue }).then(() => `Deleted the webhook of ${queue}.`);
  const confirm = html`<${Confirm} title=${`Delete the webhook of ${queue}?`} verb="Delete webhook"
      name=${queue} doing=${`Deleting the webhook of ${queue}`} work=${work}>
    <p>Its URL, headers and secret are erased. Messages will wait in the queue. To stop deliveries
      for a while, pause the queue instead.</p><//>`;
  const when = (ms) => (ms ? html`<${Time} ms=${ms} exact />` : "Never");
  const facts = [
    ["Last success", when(succeeded_ms)],
    ["Last failure", when(failed_ms)],
    ["Last error", error && html`<span class="error">${visible(error)}</span>`],
    ["Next attempt", paused_until_ms && when(paused_until_ms)],
    ["Timeout", duration(webhook.timeout_seconds)],
    ["Concurrent requests", `Up to ${webhook.max_concurrency}`],
    ["Headers", webhook.header_names.join(", ")],
  ];
  const working = succeeded_ms
    ? html`<${Badge} tone="good">Delivering<//>`
    : html`<${Badge}>Nothing sent yet<//>`;
  return html`<section class="card">
    <header>
      <h2 class="mono">${origin}</h2>
      ${
        failures ? html`<${Badge} tone="bad">${counted(failures, "failure")} in a row<//>` : working
      }
      <div class="actions"><${Button} denied=${denial(details, "DeleteWebhook")}
        onClick=${() => openDialog(confirm)}>Delete webhook<//></div>
    </header>
    <div class="padded"><${Facts} facts=${facts} /></div>
  </section>`;
}
