// Follows a message's id to wherever the message is now.

import { Blank, Loaded } from "../components/controls.js";
import { call } from "../lib/api.js";
import { counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { SLOW_TIMEOUT_MS, useResource } from "../lib/polling.js";
import { messageIdIn, route, usePage } from "../lib/router.js";
import { MessageDetail } from "../queue/message-detail.js";

const QUEUES_A_CALL = 100;

export function FindPage(/** @type {{id: string}} */ { id }) {
  usePage("Message");
  const from = route.use()[2];
  const notAnId = html`<${Blank} title="That is not a message id" />`;
  return html`
    <div class="heading"><h1>Message</h1></div>
    <div class="card narrow">
      ${messageIdIn(id) ? html`<${Follow} id=${id} from=${from} />` : notAnId}
    </div>`;
}

/** An id does not name its queue, so this asks `from` and then every other queue. */
export function Follow(/** @type {{id: string, from?: string}} */ { id, from }) {
  async function locate(/** @type {AbortSignal} */ signal, /** @type {Function} */ show) {
    const names = (await call("Names", {}, signal)).filter((name) => name !== from);
    const batches = from ? [[from]] : [];
    while (names.length) batches.push(names.splice(0, QUEUES_A_CALL));
    let [asked, denied] = [0, 0];
    for (const queues of batches) {
      const answer = await call("Locate", { id, queues }, signal);
      [asked, denied] = [asked + queues.length, denied + answer.denied];
      if (answer.queue) return { queue: answer.queue, asked, denied, isOver: true };
      show({ queue: null, asked, denied, isOver: false });
    }
    return { queue: null, asked, denied, isOver: true };
  }
  const resource = useResource([id, from], locate, { timeoutMs: SLOW_TIMEOUT_MS });

  function shown({ queue, asked, denied, isOver }) {
    if (queue) return html`<${MessageDetail} queue=${queue} id=${id} isFollowed />`;
    if (!isOver) return html`<p class="loading">Looked in ${counted(asked, "queue")} so far…</p>`;
    return html`<${Blank} title="No queue knows this message">
      <p>Looked for <code>${id}</code> in ${counted(asked - denied, "queue")}, with their archives.
        ${denied > 0 && ` You lack the right to read ${number(denied)} more.`}</p>
      <p>A message that has been deleted leaves no trace, unless its queue has an archive.</p><//>`;
  }
  return html`<${Loaded} resource=${resource} what="the message">${shown}<//>`;
}
