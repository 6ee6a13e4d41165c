// The form that creates a queue. Its other settings are on the queue's own page.

import { FormDialog } from "../components/dialog.js";
import { Choice, Field, QueueField, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { html } from "../lib/html.js";
import { go, nameIn, queueLink, route } from "../lib/router.js";

const TYPES = Object.entries({ standard: "Standard", fifo: "FIFO: in order within each group" });
const NAME_HINT = "Letters, digits, hyphens and underscores.";
const SETTINGS = { lease: "", retention: "", "dead-letter-queue": "", "max-receives": "" };

export function CreateQueueDialog() {
  const form = useForm("create queue", { queue: "", type: "standard", ...SETTINGS });
  const { queue: typed, type, ...settings } = form.values;
  const isFifo = type === "fifo" || nameIn(typed).endsWith(".fifo");
  const named = (text) =>
    isFifo && nameIn(text) ? nameIn(text).replace(/(\.fifo)?$/, ".fifo") : nameIn(text);
  const queue = named(typed);

  async function work() {
    const changes = { ...settings, "dead-letter-queue": named(settings["dead-letter-queue"]) };
    await call("CreateQueue", { queue, changes });
    if (!route.value[0]) go(queueLink(queue));
    return `Created ${queue}.`;
  }
  return html`<${FormDialog} title="Create a queue" form=${form} verb="Create"
      doing=${`Creating ${queue}`} work=${work}>
    <${Field} name="queue" label="Name" data-focus
      hint=${isFifo && queue ? `It will be named ${queue}.` : NAME_HINT} />
    <${Choice} name="type" label="Type" options=${TYPES} value=${isFifo ? "fifo" : "standard"} />
    <div class="pair">
      <${Field} name="lease" label="Visibility timeout" placeholder="Default: 30s" />
      <${Field} name="retention" label="Message retention period" placeholder="Default: 4d" />
      <${QueueField} name="dead-letter-queue" label="Dead-letter queue" placeholder="None"
        hint="It is created if it is missing." />
      <${Field} name="max-receives" label="Maximum receives" placeholder="Default: 5"
        inputmode="numeric" />
    </div>
  <//>`;
}
