// The list of topics, each with the queues that it feeds.

import { Blank, Button, Loaded, QueueLink } from "../components/controls.js";
import { FormDialog, openDialog } from "../components/dialog.js";
import { Field, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { remembered } from "../lib/cell.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { nameIn, topicLink, usePage } from "../lib/router.js";
import { useIsRestricted, useRight } from "../lib/service.js";

const EVERY_MS = 30_000;
const typed = remembered("topics", "");

export function TopicsPage() {
  usePage("Topics");
  const schedule = { everyMs: () => EVERY_MS };
  const resource = useResource("topics", (signal) => call("Topics", {}, signal), schedule);
  const denied = useRight(["TopicAdmin"]) ? undefined : "You lack the admin right on any topic.";
  const create = () => openDialog(html`<${CreateTopicDialog} />`);
  const title = useIsRestricted() ? "No topics that you can see" : "No topics yet";
  const none = html`<${Blank} title=${title}>
    <p>
      A topic copies each message that is published to it into every queue that subscribes.
    </p>
  <//>`;
  return html`
    <div class="heading">
      <h1>Topics</h1>
      <div class="actions">
        <${Button} kind="primary" denied=${denied} onClick=${create}>Create topic<//>
      </div>
    </div>
    <${Loaded} resource=${resource} what="the topics">
      ${(topics) =>
        html`<div class="card">
          ${topics.length ? html`<${Topics} topics=${topics} />` : none}
        </div>`}
    <//>`;
}

function Topics(/** @type {{topics: Answers["Topics"]}} */ { topics }) {
  const wanted = nameIn(typed.use()).toLowerCase();
  const matching = topics.filter(({ name, queues }) =>
    [name, ...queues].some((each) => each.toLowerCase().includes(wanted)),
  );
  const row = ({ name, queues }) => html`<tr class="row" key=${name}>
    <th scope="row"><a data-row href=${topicLink(name)}>${name}</a></th>
    <td class="chips">
      ${queues.map((queue) => html`<${QueueLink} name=${queue} />`)}
      ${!queues.length && html`<${NoQueues} name=${name} />`}
    </td>
  </tr>`;
  const table = html`<table class="grid">
    <thead><tr><th scope="col">Topic</th><th scope="col">Delivers to</th></tr></thead>
    <tbody>${matching.map(row)}</tbody>
  </table>`;
  const nothing = html`<${Blank} title="No topic matches">
    <p>
      Looked for “${wanted}” in the names of ${counted(topics.length, "topic")} and of their queues.
    </p>
  <//>`;
  return html`
    <div class="toolbar" role="search">
      <input type="search" data-key="/" aria-label="Find a topic"
        placeholder="Filter by topic or queue"
        value=${typed.value} onInput=${({ target }) => typed.set(target.value)} />
    </div>
    ${matching.length ? table : nothing}`;
}

function NoQueues(/** @type {{name: string}} */ { name }) {
  const mayList = useRight(["Subscribe", "TopicAdmin"], name);
  return html`<small>${mayList ? "No subscriptions" : "You lack the right to list them"}</small>`;
}

function CreateTopicDialog() {
  const form = useForm("create topic", { topic: "" });
  const topic = nameIn(form.values.topic);
  const work = () => call("CreateTopic", { topic }).then(() => `Created the topic ${topic}.`);
  return html`<${FormDialog} title="Create a topic" form=${form} verb="Create"
      doing=${`Creating the topic ${topic}`} work=${work}>
    <${Field} name="topic" label="Name"
      hint="A name that ends in .fifo makes a FIFO topic." data-focus />
  <//>`;
}
