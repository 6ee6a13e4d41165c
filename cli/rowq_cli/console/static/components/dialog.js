// The one modal dialog. Closing it neither cancels its action nor discards what was typed.

import { Cell } from "../lib/cell.js";
import { html } from "../lib/html.js";
import { route } from "../lib/router.js";
import { health } from "../lib/service.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { Button } from "./controls.js";
import { Field, Form, useForm } from "./forms.js";

export const dialog = new Cell(/** @type {unknown} */ (null));

export const openDialog = (/** @type {unknown} */ content) => dialog.set(content);
export const closeDialog = () => dialog.set(null);

route.listeners.add(closeDialog);

export function Modal({ title, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const { error } = health.use();
  useLayoutEffect(() => {
    const [shown, opener] = [element.current, document.activeElement];
    shown?.showModal();
    const first = shown?.querySelector("[data-focus]");
    if (first instanceof HTMLElement) first.focus();
    return () => {
      shown?.close();
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  return html`<dialog ref=${element} aria-labelledby="dialog-title" onCancel=${closeDialog}>
    <h2 id="dialog-title">${title}</h2>
    ${error && html`<p class="problem">${error.message}</p>`}
    ${children}
  </dialog>`;
}

/**
 * Unless a field has `data-focus`, the focus starts on Cancel, so a stray Enter does no harm.
 * @param {{title: string, form: import("./forms.js").FormState, verb: string, doing: string,
 *   work: () => Promise<import("../lib/activity.js").Outcome>, onSubmit?: () => unknown,
 *   danger?: boolean, denied?: string, children: unknown}} props
 */
export function FormDialog({ title, form, verb, doing, work, onSubmit, danger, denied, children }) {
  async function submit() {
    const isStillOpen = await form.run(doing, async () => {
      const outcome = await work();
      form.discard();
      return outcome;
    });
    if (isStillOpen) closeDialog();
  }
  const footer = html`
    ${form.isBusy && html`<small>Closing this does not stop it.</small>`}
    <${Button} data-focus onClick=${closeDialog}>${form.isBusy ? "Close" : "Cancel"}<//>
    <${Button} type="submit" kind=${danger ? "danger" : "primary"} busy=${form.isBusy}
      denied=${denied}>
      ${verb}<//>`;
  return html`<${Modal} title=${title}>
    <${Form} form=${form} footer=${footer} onSubmit=${() => denied || (onSubmit ?? submit)()}>
      ${children}<//>
  <//>`;
}

/** With `name`, the user must type that name to go on. */
export function Confirm({ name, denied, children, ...rest }) {
  const form = useForm("confirm", { typed: "" });
  useLayoutEffect(form.discard, []);
  const untyped = name && form.values.typed.trim() !== name && `Type ${name} to confirm.`;
  return html`<${FormDialog} form=${form} danger denied=${denied || untyped || undefined}
    ...${rest}>
    ${children}
    ${name && html`<${Field} name="typed" label=${`To confirm, type ${name}`} data-focus />`}
  <//>`;
}
