// One topic: a picture of where its messages flow, its subscriptions, and a test publish.

import { Badge, Blank, Button, Loaded, QueueLink } from "../components/controls.js";
import { Confirm, FormDialog, openDialog } from "../components/dialog.js";
import { AttributesField, Choice, Field, QueueField, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { go, nameIn, usePage } from "../lib/router.js";
import { useRight } from "../lib/service.js";
import { visible } from "../lib/text.js";
import { troublesOf } from "../lib/trouble.js";

const EVERY_MS = 10_000;

export function TopicPage(/** @type {{name: string}} */ { name: topic }) {
  usePage(topic);
  const lacks = (right, ...others) => !useRight([right, ...others], topic);
  const noPublish = lacks("Publish", "TopicAdmin") && "You lack the right to publish here.";
  const noSubscribe = lacks("Subscribe", "TopicAdmin") && "You lack the right to subscribe here.";
  const noAdmin = lacks("TopicAdmin") && "You lack the admin right on this topic.";
  const schedule = { everyMs: () => EVERY_MS };
  const resource = useResource(
    topic,
    (signal) => call("Subscriptions", { topic }, signal),
    schedule,
  );
  const count = resource.data?.length;

  async function deleteTopic() {
    await call("DeleteTopic", { topic });
    if (location.hash.endsWith(`/topics/${topic}`)) go("#/topics");
    return `Deleted the topic ${topic}.`;
  }
  const confirmDelete = html`<${Confirm} title=${`Delete the topic ${topic}?`} verb="Delete topic"
      name=${topic} doing=${`Deleting the topic ${topic}`} work=${deleteTopic}>
    <p>This ends ${count === undefined ? "its subscriptions" : counted(count, "subscription")},
      ${" "}and deletes any cron jobs of the topic. The queues and their messages stay.</p><//>`;
  const opener = (label, denied, content, kind = "plain") =>
    html`<${Button} kind=${kind} denied=${denied || undefined} onClick=${() => openDialog(content)}>
      ${label}
    <//>`;
  const none = html`<${Blank} title="No subscriptions">
    <p>A message that is published now goes nowhere.</p><//>`;
  const flow = (subscriptions) => html`<section class="flow" aria-label="Where messages flow">
    <div class="node topic"><small>Topic</small><b>${topic}</b></div>
    <ul>${subscriptions.map(
      (each) =>
        html`<${Branch} key=${each.queue} topic=${topic} denied=${noSubscribe} ...${each} />`,
    )}</ul>
  </section>`;
  return html`
    <div class="heading">
      <a class="parent" href="#/topics">Topics</a><h1>${topic}</h1>
      <div class="actions">
        ${opener(
          "Publish a test message",
          noPublish,
          html`<${PublishDialog} topic=${topic} />`,
          "primary",
        )}
        ${opener("Subscribe a queue", noSubscribe, html`<${SubscribeDialog} topic=${topic} />`)}
        ${opener("Delete topic", noAdmin, confirmDelete)}
      </div>
    </div>
    <${Loaded} resource=${resource} what="the subscriptions">
      ${(found) => html`<div class="card">${found.length ? flow(found) : none}</div>`}<//>`;
}

/** @param {Subscription & {topic: string, denied: string | false}} props */
function Branch({ topic, queue, filter, filter_on_body, raw, counted: found, denied }) {
  const work = () =>
    call("Unsubscribe", { topic, queue }).then(() => `Unsubscribed ${queue} from ${topic}.`);
  const confirm = html`<${Confirm} title=${`Unsubscribe ${queue}?`} verb="Unsubscribe"
      doing=${`Unsubscribing ${queue}`} work=${work}>
    <p>It will get no more messages from ${topic}. Those that it holds stay.</p><//>`;
  const troubles = found ? troublesOf(found, false) : [];
  const onward = [
    found?.webhook && html`<span>Posts to ${found.webhook.origin}</span>`,
    found?.dead_letter_queue &&
      html`<span>Fails to <${QueueLink} name=${found.dead_letter_queue} /></span>`,
  ];
  return html`<li>
    <div class="rule">
      <small>
        ${
          filter
            ? `If its ${filter_on_body ? "body matches" : "attributes match"}`
            : "Every message"
        }
        ${!raw && ", in an envelope"}</small>
      ${filter && html`<code>${visible(filter)}</code>`}
    </div>
    <div class="node">
      <b><${QueueLink} name=${queue} /></b>
      ${found && !found.error && html`<small>${number(found.available)} available</small>`}
      ${!found && html`<${Badge} tone="warn">Deleted, or outside your rights<//>`}
      ${troubles.map(({ tone, text }) => html`<${Badge} tone=${tone}>${text}<//>`)}
      <small class="onward">${onward}</small>
    </div>
    <${Button} kind="quiet" aria-label=${`Unsubscribe ${queue}`} denied=${denied || undefined}
      onClick=${() => openDialog(confirm)}>Unsubscribe<//>
  </li>`;
}

function PublishDialog(/** @type {{topic: string}} */ { topic }) {
  const isFifo = topic.endsWith(".fifo");
  const ids = isFifo && { group_id: "", deduplication_id: "" };
  const form = useForm(`publish ${topic}`, { body: "", attributes: [], ...ids });
  const work = () =>
    call("Publish", { topic, ...form.values }).then(() => `Published to ${topic}.`);
  return html`<${FormDialog} title=${`Publish to ${topic}`} form=${form} verb="Publish"
      doing=${`Publishing to ${topic}`} work=${work}>
    <${Field} name="body" label="Message body" as="textarea" rows="6" class="mono" data-focus
      hint="This is a real message. Every matching queue gets it." />
    ${
      isFifo &&
      html`<div class="pair"><${Field} name="group_id" label="Message group ID" />
        <${Field} name="deduplication_id" label="Message deduplication ID" /></div>`
    }
    <${AttributesField} />
  <//>`;
}

function SubscribeDialog(/** @type {{topic: string}} */ { topic }) {
  const form = useForm(`subscribe ${topic}`, {
    queue: "",
    filter: "",
    scope: "attributes",
    raw: "raw",
  });
  const { filter, scope, raw } = form.values;
  const queue = nameIn(form.values.queue);
  const fields = { topic, queue, filter, filter_on_body: scope === "body", raw: raw === "raw" };
  const work = () => call("Subscribe", fields).then(() => `Subscribed ${queue} to ${topic}.`);
  return html`<${FormDialog} title=${`Subscribe a queue to ${topic}`} form=${form} verb="Subscribe"
      doing=${`Subscribing ${queue}`} work=${work}>
    <${QueueField} name="queue" label="Queue" data-focus />
    <${Field} name="filter" label="Filter policy" as="textarea" rows="3" class="mono"
      placeholder='{"kind": ["refund"]}' hint="Without one, the queue gets every message." />
    <div class="pair">
      <${Choice} name="scope" label="The filter applies to"
        options=${Object.entries({ attributes: "Message attributes", body: "The message body" })} />
      <${Choice} name="raw" label="Deliver"
        options=${Object.entries({ raw: "The raw message", envelope: "SNS's JSON envelope" })} />
    </div>
  <//>`;
}
