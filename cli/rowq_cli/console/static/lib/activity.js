// The record of what the user has done in this tab, which outlives the page where it was done.

import { useEffect, useRef, useState } from "../vendor/hooks.js";
import { Failure } from "./api.js";
import { remembered } from "./cell.js";
import { announce } from "./polling.js";

const MAX_ENTRIES = 50;
const UNCERTAIN = "It may still have taken effect, so check before you try again.";

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {number} atMs
 * @property {"busy" | "done" | "failed"} state
 * @property {string} text
 * @property {string} [href]
 * @property {boolean} [isDismissed]
 */

export const activity = remembered("activity", /** @type {Entry[]} */ ([]));

for (const { id, state, text } of activity.value) {
  const reloaded = `${text} was interrupted by a reload. ${UNCERTAIN}`;
  if (state === "busy") amend(id, { state: "failed", text: reloaded });
}

/** Change an entry, or remove it if `changes` is null. */
export function amend(/** @type {string} */ id, /** @type {Partial<Entry> | null} */ changes) {
  const change = (/** @type {Entry} */ entry) => (changes ? { ...entry, ...changes } : []);
  activity.set(activity.value.flatMap((entry) => (entry.id === id ? change(entry) : entry)));
}

export function explained(/** @type {Failure} */ error) {
  return error.uncertain ? `${error.message} ${UNCERTAIN}` : error.message;
}

/**
 * What an action's work returns: the sentence that reports its result, and perhaps a link.
 * Null means that something else on the page reports it.
 * @typedef {string | {text: string, href?: string, isDismissed?: boolean} | null} Outcome
 */

/**
 * A hook that runs one action at a time. `run` resolves to whether the action succeeded while its
 * component was still shown. With `showsErrors`, the component displays `error` itself.
 */
export function useAction({ showsErrors = false } = {}) {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState(/** @type {Failure | null} */ (null));
  const now = useRef({ isShown: true, isBusy: false }).current;
  useEffect(() => () => Object.assign(now, { isShown: false }), []);

  async function run(/** @type {string} */ doing, /** @type {() => Promise<Outcome>} */ work) {
    if (now.isBusy) return false;
    now.isBusy = true;
    setBusy(true);
    setError(null);
    const id = crypto.randomUUID();
    /** @type {Entry} */
    const entry = { id, atMs: Date.now(), state: "busy", text: doing };
    activity.set([entry, ...activity.value].slice(0, MAX_ENTRIES));
    try {
      const outcome = await work();
      const result = typeof outcome === "string" ? { text: outcome } : outcome;
      amend(id, result && { state: "done", ...result });
      announce("change");
      return now.isShown;
    } catch (thrown) {
      const failure = Failure.of(thrown);
      const isInline = showsErrors && now.isShown;
      const fate = failure.uncertain ? "got no answer" : "failed";
      const text = `${doing} ${fate}. ${explained(failure)}`;
      amend(
        id,
        isInline && failure.field ? null : { state: "failed", text, isDismissed: isInline },
      );
      setError(failure);
      return false;
    } finally {
      now.isBusy = false;
      setBusy(false);
    }
  }

  return { run, isBusy, error, setError };
}
