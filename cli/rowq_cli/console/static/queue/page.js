// A queue's page: its counts, the actions on the whole queue, and its tabs.

import { ActionButton, Badge, Button, Loaded, QueueLink, Time } from "../components/controls.js";
import { Confirm, openDialog } from "../components/dialog.js";
import { caption, Plot } from "../components/plot.js";
import { call } from "../lib/api.js";
import { counted, duration, listed, number, total } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { EVERY_MS, useResource } from "../lib/polling.js";
import { go, queueLink, route, usePage } from "../lib/router.js";
import { denial } from "../lib/service.js";
import { addSample, samplesOf, troublesOf } from "../lib/trouble.js";
import { CronTab } from "./cron.js";
import { GroupsTab } from "./groups.js";
import { ArchiveTab, MessagesTab } from "./messages.js";
import { SendDialog } from "./send.js";
import { SettingsTab } from "./settings.js";
import { WebhookTab } from "./webhook.js";

const DETAILS_EVERY_MS = 30_000;
const COUNT_TIMEOUT_MS = 15_000;
const MAX_NAMED_SOURCES = 5;
const RIGHTS = { send: "SendMessage", consume: "ReceiveMessage", admin: "SetQueueAttributes" };
const LIMITS = ["rate-limit", "max-in-flight", "group-rate-limit", "group-max-in-flight"];

/** Each tab's path, title and content, and the action that reading it needs. */
const TABS = [
  { path: "", title: "Messages", Tab: MessagesTab, needs: "PeekMessages" },
  { path: "archive", title: "Archive", Tab: ArchiveTab, needs: "PeekMessages" },
  { path: "groups", title: "Groups", Tab: GroupsTab, needs: "ListGroups" },
  { path: "cron", title: "Cron jobs", Tab: CronTab, needs: "ListCronJobs" },
  { path: "webhook", title: "Webhook", Tab: WebhookTab, needs: "GetWebhook" },
  { path: "settings", title: "Settings", Tab: SettingsTab, needs: "GetQueueAttributes" },
];

function useCount(/** @type {string} */ name) {
  async function count(/** @type {AbortSignal} */ signal) {
    const queue = await call("Count", { queue: name }, signal);
    addSample(queue);
    return queue;
  }
  return useResource(name, count, { everyMs: () => EVERY_MS, timeoutMs: COUNT_TIMEOUT_MS });
}

export function QueuePage(/** @type {{name: string, tab?: string}} */ { name, tab = "" }) {
  usePage(name);
  const count = useCount(name);
  const isGone = count.error?.kind === "QueueNotFound";
  const about = useResource([name, isGone], (signal) => call("Details", { queue: name }, signal), {
    everyMs: () => DETAILS_EVERY_MS,
  });
  const data =
    !isGone && count.data && about.data ? { queue: count.data, details: about.data } : undefined;
  const { error, loadedMs } = count.error ? count : about;
  return html`
    <div class="heading">
      <a class="parent" href="#/">Queues</a><h1>${name}</h1>
      ${data && html`<${Status} ...${data} /><${Actions} ...${data} />`}
    </div>
    <${Loaded} resource=${{ data, error, loadedMs: data && loadedMs }} what="the queue">
      ${(props) => html`
        <${Relations} ...${props} />
        <${Numbers} ...${props} />
        <${Tabs} tab=${tab} ...${props} />`}
    <//>`;
}

function Status(/** @type {QueueProps} */ { queue, details }) {
  const troubles = troublesOf(queue, details.sources.length > 0);
  return troubles.map(({ tone, text }) => html`<${Badge} tone=${tone}>${text}<//>`);
}

function Actions(/** @type {QueueProps} */ { queue, details }) {
  const { name, paused } = queue;
  const action = paused ? "Resume" : "Pause";
  const doing = paused ? "Resuming" : "Pausing";
  const toggle = () => call(action, { queue: name }).then(() => `${action}d ${name}.`);
  const opener = (label, needs, Dialog, shortcut) =>
    html`<${Button} denied=${denial(details, needs)} shortcut=${shortcut}
      onClick=${() => openDialog(html`<${Dialog} queue=${queue} details=${details} />`)}>
        ${label}
      <//>`;
  return html`<div class="actions">
    ${opener("Send", "SendMessage", SendDialog, "s")}
    <${ActionButton} doing=${`${doing} ${name}`} work=${toggle}
      denied=${denial(details, "SetQueueAttributes")}>${action}<//>
    ${opener("Purge", "PurgeQueue", PurgeDialog)}
    ${opener("Delete queue", "DeleteQueue", DeleteDialog)}
  </div>`;
}

function Relations(
  /** @type {QueueProps} */ { queue, details: { allowed, sources, settings, sections } },
) {
  const links = sources
    .slice(0, MAX_NAMED_SOURCES)
    .map((name, index) => html`${index > 0 && ", "}<${QueueLink} name=${name} />`);
  const others =
    sources.length > MAX_NAMED_SOURCES && ` and ${sources.length - MAX_NAMED_SOURCES} more`;
  const limits = sections
    .flatMap(({ fields }) => fields)
    .filter(({ name }) => LIMITS.includes(name) && settings[name]);
  const target = queue.dead_letter_queue;
  const rights = Object.keys(RIGHTS).filter((right) => allowed.includes(RIGHTS[right]));
  return html`<p class="relations">
    ${!rights.includes("admin") && html`<span>Your rights here: ${listed(rights) || "none"}</span>`}
    ${sources.length > 0 && html`<span>Holds the dead letters of ${links}${others}</span>`}
    ${
      target &&
      html`<span>
        After ${counted(Number(settings["max-receives"]), "receive")}, a message moves to${" "}
        <${QueueLink} name=${target} /></span>`
    }
    ${limits.map(
      ({ name, label }) =>
        html`<span>
          ${label}: <a href=${queueLink(queue.name, "settings")}>${settings[name]}</a>
        </span>`,
    )}
  </p>`;
}

function Numbers(/** @type {QueueProps} */ { queue, details }) {
  const samples = samplesOf(queue.name);
  const isAging = queue.available + queue.in_flight > 0;
  const figure = (title, text) => html`<div><small>${title}</small><b>${text}</b></div>`;
  const isAlarming = details.sources.length && queue.available;
  return html`<section class=${classes("card numbers", isAlarming && "bad")} aria-label="Counts">
    ${figure("Available", number(queue.available))}
    ${figure("In flight", number(queue.in_flight))}
    ${figure("Delayed", number(queue.delayed))}
    ${figure("Oldest", isAging ? duration(queue.oldest_age_seconds) : "–")}
    <div class="trend">
      <small>${caption(samples)} · counted <${Time} ms=${samples.at(-1)?.atMs} /></small>
      <${Plot} samples=${samples} />
    </div>
  </section>`;
}

function Tabs(/** @type {QueueProps & {tab: string}} */ { tab, ...props }) {
  const chosen = TABS.find(({ path }) => path === tab) ?? TABS[0];
  const denied = denial(props.details, chosen.needs);
  const link = (each) => html`<a href=${queueLink(props.queue.name, each.path)}
    aria-current=${each === chosen ? "page" : undefined}>${each.title}</a>`;
  return html`
    <nav class="tabs" aria-label="This queue">${TABS.map(link)}</nav>
    ${denied ? html`<p class="card loading">${denied}</p>` : html`<${chosen.Tab} ...${props} />`}`;
}

/** The dialog counts for itself, so that the user never agrees to a number that is out of date. */
function Destroy({ name, children, ...rest }) {
  const count = useCount(name);
  const { data, error } = count;
  const denied = data && !error ? undefined : "The messages have not been counted.";
  const sentence = (/** @type {Queue} */ queue) => html`<p class="verdict">
    <b>${counted(total(queue), "message")}</b> will be deleted for good: ${number(queue.available)}
    ${" "}available, ${number(queue.in_flight)} in flight and ${number(queue.delayed)} delayed.
  </p>`;
  return html`<${Confirm} name=${name} denied=${denied} ...${rest}>
    <${Loaded} resource=${count} what="the count">${sentence}<//>${children}<//>`;
}

function PurgeDialog(/** @type {QueueProps} */ { queue: { name } }) {
  const work = () => call("Purge", { queue: name }).then(() => `Purged ${name}.`);
  return html`<${Destroy} name=${name} title=${`Purge ${name}?`} verb="Purge"
    doing=${`Purging ${name}`} work=${work} />`;
}

function DeleteDialog(/** @type {QueueProps} */ { queue: { name }, details: { sources } }) {
  async function work() {
    await call("DeleteQueue", { queue: name });
    if (route.value[1] === name) go("#/");
    return `Deleted ${name}.`;
  }
  const orphans = ` ${counted(sources.length, "queue")} will be left with no dead-letter queue.`;
  return html`<${Destroy} name=${name} title=${`Delete the queue ${name}?`} verb="Delete queue"
      doing=${`Deleting ${name}`} work=${work}>
    <p>Any archived messages, cron jobs and webhook are deleted too.
      ${sources.length > 0 && orphans}</p>
  <//>`;
}
