// A queue's settings and limits. A change that could do harm is confirmed first.

import { Button, CopyButton, Facts, Time } from "../components/controls.js";
import { Confirm, openDialog } from "../components/dialog.js";
import { Field, Form, QueueField, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { nameIn } from "../lib/router.js";
import { denial } from "../lib/service.js";
import { visible } from "../lib/text.js";

const TARGET = "dead-letter-queue";
const CHOICES = {
  "deduplication-mode": { "": "Drop the new message", replace: "Replace the waiting message" },
  "content-deduplication": { false: "Off", true: "On" },
};

export function SettingsTab(/** @type {QueueProps} */ { queue: { name: queue }, details }) {
  const names = details.sections.flatMap(({ fields }) => fields.map(({ name }) => name));
  const saved = Object.fromEntries(names.map((name) => [name, details.settings[name] ?? ""]));
  const form = useForm(`settings ${queue}`, saved);
  const changes = Object.fromEntries(
    Object.entries(form.edits)
      .map(([name, text]) => [name, name === TARGET ? nameIn(String(text)) : text])
      .filter(([name, text]) => text !== saved[String(name)]),
  );
  const count = Object.keys(changes).length;
  const denied = denial(details, "SetQueueAttributes");
  const doing = `Saving the settings of ${queue}`;

  async function save(confirmed = false) {
    const { consequences } = await call("Configure", { queue, changes, confirmed });
    if (!consequences.length) {
      form.discard();
      return `Saved the settings of ${queue}.`;
    }
    openDialog(html`<${Confirm} title=${`Save these settings of ${queue}?`} verb="Save"
      doing=${doing}
        work=${() => save(true)}>
      ${consequences.map((text) => html`<p class="verdict">${text}</p>`)}<//>`);
    return null;
  }

  function field({ name, label, hint, if_empty }) {
    const props = { name, label, hint, disabled: Boolean(denied) };
    if (CHOICES[name]) {
      const option = ([value, text]) => html`<option value=${value}>${text}</option>`;
      return html`<${Field} as="select" ...${props}>
        ${Object.entries(CHOICES[name]).map(option)}
      <//>`;
    }
    return html`<${name === TARGET ? QueueField : Field} placeholder=${if_empty} ...${props} />`;
  }
  const section = ({ title, fields }) =>
    html`<section><h2>${title}</h2><div class="fields">${fields.map(field)}</div></section>`;
  const note = count
    ? counted(count, "unsaved change")
    : "An empty field has the value that it shows in grey.";
  const footer = html`
    <small>${denied ?? note}</small>
    ${count > 0 && html`<${Button} onClick=${form.discard}>Discard<//>`}
    <${Button} type="submit" kind="primary" busy=${form.isBusy}
      denied=${denied ?? (count ? undefined : "Nothing has been changed.")}>Save<//>`;
  const copyable = (text, what) =>
    html`<span class="mono">${text}</span> <${CopyButton} text=${text} what=${what} />`;
  const facts = [
    ["URL", copyable(details.url, "the URL")],
    ["ARN", copyable(details.arn, "the ARN")],
    ["Created", html`<${Time} ms=${details.created_ms} exact />`],
    ...Object.entries(details.tags).map(([key, value]) => [["Tag ", visible(key)], visible(value)]),
  ];
  return html`
    <div class="card padded"><${Facts} facts=${facts} /></div>
    <div class="card settings">
      <${Form} form=${form} footer=${footer} onSubmit=${() => count && form.run(doing, save)}>
        ${details.sections.map(section)}<//>
    </div>`;
}
