// Forms. What is typed is kept until it has been submitted, and an error marks its field.

import { explained, useAction } from "../lib/activity.js";
import { call } from "../lib/api.js";
import { remembered } from "../lib/cell.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { nameIn } from "../lib/router.js";
import { useContext, useEffect, useId, useRef } from "../vendor/hooks.js";
import { createContext } from "../vendor/preact.js";
import { Button, Problem } from "./controls.js";

const MAX_ATTRIBUTES = 10;
const NO_ATTRIBUTE = { name: "", type: "String", value: "" };

/** @typedef {ReturnType<typeof useForm<any>>} FormState */
const Current = createContext(/** @type {FormState} */ (/** @type {unknown} */ (null)));

/**
 * Only the edits are kept, so a field that the user has not touched follows `initial`.
 * @template {Record<string, any>} Values
 * @param {string} key
 * @param {Values} initial
 */
export function useForm(key, initial) {
  const draft = remembered(`draft ${key}`, /** @type {Partial<Values>} */ ({}));
  const action = useAction({ showsErrors: true });
  const shown = draft.use();
  const edits = Object.fromEntries(Object.entries(shown).filter(([name]) => name in initial));
  return {
    ...action,
    edits,
    values: /** @type {Values} */ ({ ...initial, ...edits }),
    /** Whatever has been typed since this was rendered, as during a slow submit, is kept. */
    discard: () => void (draft.value === shown && draft.set({})),
    set(/** @type {string} */ name, /** @type {unknown} */ value) {
      draft.set({ ...draft.value, [name]: value });
      if (action.error?.field === name) action.setError(null);
    },
  };
}

/** @param {{form: FormState, onSubmit: () => unknown, footer: unknown, children: unknown}} props */
export function Form({ form, onSubmit, footer, children }) {
  const element = useRef(/** @type {HTMLFormElement | null} */ (null));
  const { error } = form;
  useEffect(() => {
    const marked = element.current?.querySelector("[aria-invalid=true]");
    if (marked instanceof HTMLElement) marked.focus();
  }, [error]);

  function submit(/** @type {Event} */ event) {
    event.preventDefault();
    if (!form.isBusy) onSubmit();
  }
  function onKeyDown(/** @type {KeyboardEvent} */ event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
  }
  const isMarked = error?.field && error.field in form.values;
  return html`<form ref=${element} novalidate onSubmit=${submit} onKeyDown=${onKeyDown}>
    <${Current.Provider} value=${form}>${children}<//>
    ${error && !isMarked && html`<${Problem}>${explained(error)}<//>`}
    <footer>${footer}</footer>
  </form>`;
}

/** @param {{name: string, label: string, hint?: string, as?: string}} props */
export function Field({ name, label, hint, as = "input", ...rest }) {
  const form = useContext(Current);
  const id = useId();
  const error = form.error?.field === name ? form.error.message : undefined;
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <${as} id=${id} value=${form.values[name]} autocomplete="off" spellcheck=${false}
      aria-invalid=${error && "true"} aria-describedby=${(error || hint) && `${id}-note`}
      onInput=${(event) => form.set(name, event.target.value)} ...${rest} />
    <${Note} id=${`${id}-note`} error=${error} hint=${hint} />
  </div>`;
}

function Note({ id, error, hint }) {
  if (error) return html`<small key="error" id=${id} class="error" role="alert">${error}</small>`;
  return hint && html`<small id=${id}>${hint}</small>`;
}

/** A queue's name, with suggestions. A pasted URL or ARN becomes the name. */
export function QueueField(/** @type {{name: string}} */ props) {
  const form = useContext(Current);
  const id = useId();
  const { data = [] } = useResource("names", (signal) => call("Names", {}, signal));
  function onChange(event) {
    form.set(props.name, nameIn(event.target.value));
  }
  return html`<${Field} list=${id} onChange=${onChange} ...${props} />
    <datalist id=${id}>${data.map((name) => html`<option value=${name} />`)}</datalist>`;
}

/**
 * It edits the form's value of this name, unless it is given `value` and `onChange`.
 * @param {{name: string, label: string, options: [string, string][], value?: string,
 *   onChange?: (value: string) => void}} props
 */
export function Choice({ name, label, options, value, onChange }) {
  const form = useContext(Current);
  const option = ([each, text]) => html`<label>
    <input type="radio" name=${name} checked=${(value ?? form.values[name]) === each}
      onChange=${() => (onChange ? onChange(each) : form.set(name, each))} />${text}</label>`;
  return html`<fieldset class="choice"><legend>${label}</legend>${options.map(option)}</fieldset>`;
}

/** Edits the form's `attributes`, which is a list of names, types and values. */
export function AttributesField() {
  const form = useContext(Current);
  const id = useId();
  const rows = form.values.attributes;
  const error = form.error?.field === "attributes" ? form.error.message : undefined;

  function row(attribute, index) {
    const input = (part) => ({
      value: attribute[part],
      "aria-label": `Attribute ${index + 1} ${part}`,
      onInput: ({ target }) =>
        form.set("attributes", rows.with(index, { ...attribute, [part]: target.value })),
    });
    const isBlamed = error && (error.includes(attribute.name) || rows.length === 1);
    const remove = () => form.set("attributes", rows.toSpliced(index, 1));
    return html`<div class="attribute">
      <input placeholder="Name" ...${input("name")} />
      <select ...${input("type")}>
        ${["String", "Number", "Binary"].map((type) => html`<option>${type}</option>`)}
      </select>
      <input placeholder=${attribute.type === "Binary" ? "Value, in base64" : "Value"}
        aria-invalid=${isBlamed ? "true" : undefined} aria-describedby=${error && id}
        ...${input("value")} />
      <${Button} kind="quiet" aria-label=${`Remove attribute ${index + 1}`} onClick=${remove}>✕<//>
    </div>`;
  }
  const add = () => form.set("attributes", [...rows, NO_ATTRIBUTE]);
  return html`<fieldset class="attributes">
    <legend>Message attributes</legend>
    ${rows.map(row)}
    <${Note} id=${id} error=${error} />
    ${rows.length < MAX_ATTRIBUTES && html`<${Button} onClick=${add}>Add an attribute<//>`}
  </fieldset>`;
}
