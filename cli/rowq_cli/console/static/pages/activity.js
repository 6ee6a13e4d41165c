// The tasks of every queue, and what has been done in this tab.

import { ActionNotice, TaskNotice } from "../components/notices.js";
import { activity } from "../lib/activity.js";
import { html } from "../lib/html.js";
import { usePage } from "../lib/router.js";
import { taskKey, tasks } from "../lib/service.js";

export function ActivityPage() {
  usePage("Activity");
  const found = tasks
    .use()
    ?.map((task) => html`<${TaskNotice} key=${taskKey(task)} task=${task} />`);
  const done = activity
    .use()
    .map((entry) => html`<${ActionNotice} key=${entry.id} entry=${entry} />`);
  const list = (items, ifNone) =>
    items?.length
      ? html`<ul class="notices">${items}</ul>`
      : html`<p class="loading">${ifNone}</p>`;
  return html`
    <div class="heading"><h1>Activity</h1></div>
    <div class="columns">
      <section class="card">
        <header>
          <h2>Tasks</h2><small>The latest 20 of the last day, whoever started them</small>
        </header>
        ${list(found, found ? "No task has run on a queue of which you are an admin." : "Loading…")}
      </section>
      <section class="card">
        <header><h2>Your actions</h2><small>In this tab</small></header>
        ${list(done, "You have changed nothing yet.")}
      </section>
    </div>`;
}
