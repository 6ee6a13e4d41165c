// A queue's largest message groups, with a pause and limits for each.

import {
  ActionButton,
  Badge,
  Blank,
  Button,
  CountCells,
  Loaded,
  Time,
} from "../components/controls.js";
import { FormDialog, openDialog } from "../components/dialog.js";
import { Field, useForm } from "../components/forms.js";
import { call } from "../lib/api.js";
import { remembered } from "../lib/cell.js";
import { listed } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { queueLink } from "../lib/router.js";
import { denial } from "../lib/service.js";

// Ranking reads every group, so it is done less often than a count.
const EVERY_MS = 15_000;
const HEADINGS = ["Available", "In flight", "Delayed", "Oldest"];

export function GroupsTab(/** @type {QueueProps} */ { queue: { name: queue }, details }) {
  const { settings } = details;
  if (queue.endsWith(".fifo") || settings["group-rate-limit"] || settings["group-max-in-flight"]) {
    return html`<${Groups} queue=${queue} denied=${denial(details, "SetGroupLimits")} />`;
  }
  return html`<div class="card"><${Blank} title="This queue does not keep its groups apart">
    <p>To list or pause the groups of a standard queue, give it a${" "}
      <a href=${queueLink(queue, "settings")}>limit for each group</a>.</p><//></div>`;
}

function Groups(/** @type {{queue: string, denied?: string}} */ { queue, denied }) {
  const view = remembered(`groups ${queue}`, { typed: "", group: "" });
  const { typed, group } = view.use();
  const load = (signal) => call("Groups", { queue, group }, signal);
  const resource = useResource([queue, group], load, { everyMs: () => EVERY_MS });
  function find(/** @type {Event} */ event) {
    event.preventDefault();
    view.set({ typed, group: typed.trim() });
  }
  const onInput = ({ target: { value } }) => view.set({ typed: value, group: value && group });
  const table = (/** @type {Group[]} */ groups) => html`<table class="grid">
    <thead><tr>
      <th scope="col">Group</th><th scope="col">Status</th>
      ${HEADINGS.map((title) => html`<th scope="col" class="number">${title}</th>`)}
      <th scope="col" class="number">Actions</th>
    </tr></thead>
    <tbody>
      ${groups.map(
        (each) => html`<${Row} key=${each.id} queue=${queue} group=${each} denied=${denied} />`,
      )}
    </tbody>
  </table>`;
  const none = html`<${Blank} title="No group has messages or limits of its own" />`;
  return html`<div class="card">
    <form class="toolbar" role="search" onSubmit=${find}>
      <input type="search" data-key="/" aria-label="Find a group"
        placeholder="Find any group by its ID"
        value=${typed} onInput=${onInput} />
      ${
        resource.loadedMs &&
        html`<small>${!group && "The largest, "}read <${Time} ms=${resource.loadedMs} /></small>`
      }
    </form>
    <${Loaded} resource=${resource} what="the groups">
      ${(groups) => (groups.length ? table(groups) : none)}
    <//>
  </div>`;
}

function Row(
  /** @type {{queue: string, group: Group, denied?: string}} */ { queue, group, denied },
) {
  const { id, paused, rate_limit, max_in_flight } = group;
  const [verb, doing] = paused ? ["Resume", "Resuming"] : ["Pause", "Pausing"];
  const work = () =>
    call("PauseGroup", { queue, group: id, paused: !paused }).then(
      () => `${verb}d the group ${id} of ${queue}.`,
    );
  const limits = group.held_back_by.map((name) => name.replace(" for each group", ""));
  const own = [rate_limit, max_in_flight && `${max_in_flight} in flight`]
    .filter(Boolean)
    .join(", ");
  return html`<tr>
    <th scope="row">${id}</th>
    <td class="status">
      ${paused && html`<${Badge} tone="warn">Paused<//>`}
      ${limits.length > 0 && html`<${Badge} tone="info">Held back by ${listed(limits)}<//>`}
      ${own && html`<small>Own limits: ${own}</small>`}
    </td>
    <${CountCells} counts=${group} />
    <td class="buttons">
      <${ActionButton} aria-label=${`${verb} ${id}`} doing=${`${doing} the group ${id}`}
        work=${work} denied=${denied}>${verb}<//>
      <${Button} aria-label=${`Limits of ${id}`} denied=${denied}
        onClick=${() => openDialog(html`<${LimitsDialog} queue=${queue} group=${group} />`)}>
          Limits
        <//>
    </td>
  </tr>`;
}

function LimitsDialog(/** @type {{queue: string, group: Group}} */ { queue, group }) {
  const { id, rate_limit } = group;
  const form = useForm(`group ${queue} ${id}`, {
    rate_limit,
    max_in_flight: String(group.max_in_flight ?? ""),
  });
  const work = () =>
    call("LimitGroup", { queue, group: id, ...form.values }).then(
      () => `Saved the limits of the group ${id}.`,
    );
  return html`<${FormDialog} title=${`Limits of the group ${id}`} form=${form} verb="Save"
      doing=${`Saving the limits of the group ${id}`} work=${work}>
    <div class="pair">
      <${Field} name="rate_limit" label="Rate limit" placeholder="As for every group" data-focus
        hint="For example, 14/s or 100/5m." />
      ${
        !queue.endsWith(".fifo") &&
        html`<${Field} name="max_in_flight" label="Maximum in flight"
          placeholder="As for every group" />`
      }
    </div>
  <//>`;
}
