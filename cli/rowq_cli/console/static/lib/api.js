// Calls to the process that serves this page. It holds the credentials; the page never does.

import { visibleText } from "./text.js";

const SESSION = "rowq-session";

export class Failure extends Error {
  /** @param {{kind: string, text: string, field?: string | null, uncertain?: boolean}} answer */
  constructor({ kind, text, field = null, uncertain = false }) {
    // An error may quote what a user or a message wrote.
    super(visibleText(text));
    this.kind = kind;
    this.field = field;
    this.uncertain = uncertain;
  }

  /** Anything else that was thrown is a fault of the page, and is thrown again. */
  static of(/** @type {unknown} */ error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} [fields]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Name]>}
 */
export function call(name, fields = {}, signal = undefined) {
  return post(name, fields, localStorage.getItem(SESSION) ?? "none", signal);
}

/** If the URL has the ticket of `rowq console`'s link, trade it for a session. */
export async function signIn() {
  const [, ticket] = location.hash.match(/^#ticket=([\w-]+)$/) ?? [];
  if (!ticket) return;
  history.replaceState(null, "", "#/");
  try {
    localStorage.setItem(SESSION, (await post("SignIn", {}, ticket)).session);
  } catch (error) {
    // A browser with a session needs no ticket. Without one, the next call reports the error.
    Failure.of(error);
  }
}

async function post(name, fields, secret, signal) {
  const headers = { "content-type": "application/json", "x-rowq-console": secret };
  let response, answer;
  try {
    const body = JSON.stringify(fields);
    response = await fetch(`api/${name}`, { method: "POST", headers, body, signal });
    answer = await response.json();
  } catch {
    const isLate = signal?.reason?.name === "TimeoutError";
    if (!isLate) signal?.throwIfAborted();
    const text = isLate
      ? "The service did not answer in time."
      : "The console's process did not answer. See the terminal that it was started in.";
    throw new Failure({ kind: "Unavailable", text, uncertain: true });
  }
  if (!response.ok) throw new Failure(answer);
  return answer;
}
