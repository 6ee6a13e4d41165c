// Whether the service is answering, what the caller may do, and the tasks of every queue.

import { call, Failure } from "./api.js";
import { Cell } from "./cell.js";
import { announce, poll } from "./polling.js";

const HEARTBEAT_MS = 2_000;
const LATE_MS = 3_000;
const TIMEOUT_MS = 10_000;

/** @type {Cell<{answeredMs?: number, error?: Failure}>} */
export const health = new Cell({});
/** @type {Cell<Answers["Service"] | null>} */
export const service = new Cell(/** @type {Answers["Service"] | null} */ (null));
export const tasks = new Cell(/** @type {Task[] | null} */ (null));

export const taskKey = (/** @type {Task} */ task) => `${task.queue} ${task.started_ms}`;

export function watchService() {
  const onError = (/** @type {Failure} */ error) => health.set({ ...health.value, error });
  const late = new Failure({ kind: "Unavailable", text: "The service is not responding." });
  // The timer spans attempts, so that restarting a read cannot hide a hang.
  let timer;

  function onLate() {
    timer = undefined;
    if (!health.value.error && !document.hidden) onError(late);
  }

  async function beat(/** @type {AbortSignal} */ signal) {
    timer ??= setTimeout(onLate, LATE_MS);
    const [about, found] = await Promise.all([
      service.value && !health.value.error ? service.value : call("Service", {}, signal),
      call("Tasks", {}, signal),
    ]);
    clearTimeout(timer);
    timer = undefined;
    const [hadFailed, before] = [health.value.error, tasks.value];
    health.set({ answeredMs: Date.now() });
    service.set(about);
    tasks.set(found);
    if (hadFailed) announce("recovery");
    const ended = new Set(before?.filter((task) => task.done).map(taskKey));
    if (before && found.some((task) => task.done && !ended.has(taskKey(task)))) announce("change");
  }

  poll(beat, onError, { everyMs: () => HEARTBEAT_MS, isHeartbeat: true, timeoutMs: TIMEOUT_MS });
}

/**
 * A hook that says whether the caller has one of these rights on the name, or on any name.
 * @param {string[]} rights
 * @param {string} [name]
 */
export function useRight(rights, name) {
  const scope = service.use()?.scope ?? {};
  const covers = (/** @type {string} */ pattern) =>
    name === undefined ||
    (pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern);
  return Boolean(scope.Admin?.includes("*") || rights.some((right) => scope[right]?.some(covers)));
}

/** A hook that says whether there may be queues or topics that the caller cannot see. */
export function useIsRestricted() {
  const about = service.use();
  return Boolean(about && !about.scope.Admin?.includes("*"));
}

/** Return why the caller may not take one of the API's actions on a queue, if it may not. */
export function denial(/** @type {Details} */ details, /** @type {string} */ action) {
  return details.allowed.includes(action) ? undefined : `You lack the right to ${action} here.`;
}
