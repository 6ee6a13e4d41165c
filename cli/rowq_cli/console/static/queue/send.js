// The form that sends a message. It offers only the fields that the queue takes.

import { FormDialog } from "../components/dialog.js";
import { AttributesField, Field, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { html } from "../lib/html.js";
import { messageLink } from "../lib/router.js";

/** Return the label and hint of each optional field that the queue takes. */
function fieldsOf(/** @type {string} */ name, /** @type {Details["settings"]} */ settings) {
  const isFifo = name.endsWith(".fifo");
  const levels = Number(settings["priority-levels"]);
  const deduplicates =
    settings["deduplication-window"] || settings["deduplication-mode"] === "replace";
  const isIdRequired = isFifo && settings["content-deduplication"] !== "true";
  const fields = {
    group_id: [
      "Message group ID",
      isFifo
        ? "Required. A group is delivered in order."
        : "Optional. It names a tenant, for fairness.",
    ],
    deduplication_id: (isFifo || deduplicates) && [
      "Message deduplication ID",
      isIdRequired ? "Required." : "Optional.",
    ],
    delay: !isFifo && [
      "Delivery delay",
      `Such as 90s or 10m, up to ${settings["max-delay"] ?? "15m"}.`,
    ],
    priority: levels > 1 && ["Priority", `From 0 to ${levels - 1}. The highest goes first.`],
  };
  return Object.entries(fields).flatMap(([key, field]) => (field ? [[key, ...field]] : []));
}

export function SendDialog(/** @type {QueueProps} */ { queue: { name }, details }) {
  const fields = fieldsOf(name, details.settings);
  const empty = Object.fromEntries(fields.map(([key]) => [key, ""]));
  const form = useForm(`send ${name}`, { body: "", attributes: [], ...empty });
  async function work() {
    const { id, replaced } = await call("Send", { queue: name, ...form.values });
    const text = `Sent a message to ${name}${replaced ? `, in place of ${replaced}` : ""}.`;
    return { text, href: messageLink(id, name) };
  }
  return html`<${FormDialog} title=${`Send a message to ${name}`} form=${form} verb="Send"
      doing=${`Sending to ${name}`} work=${work}>
    <${Field} name="body" label="Message body" as="textarea" rows="6" class="mono" data-focus />
    <div class="pair">
      ${fields.map(
        ([key, label, hint]) => html`<${Field} name=${key} label=${label} hint=${hint} />`,
      )}
    </div>
    <${AttributesField} />
  <//>`;
}
