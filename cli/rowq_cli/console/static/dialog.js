// A modal form. It stays open, with what was typed, until its action has succeeded.

import { button, fill, h } from "./dom.js";
import { problem } from "./notices.js";

/** `act` is given the form's values. Without it, the dialog only informs. */
export function openDialog({ title, content, verb, destroys = false, act }) {
  const outcome = h("div");
  const back = button(act ? "Back" : "Close", () => dialog.close());
  const confirm = act && h(`button.${destroys ? "danger" : "primary"}`, verb);
  const form = h("form", h("h2", title), content, outcome, h("footer", back, confirm));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  let busy = false;

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    confirm.ariaBusy = busy = true;
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      fill(outcome, problem(error));
    }
    confirm.ariaBusy = busy = false;
  });
  form.addEventListener("keydown", (event) => {
    if (act && event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });

  document.body.append(dialog);
  dialog.showModal();
  // An accidental Enter must not confirm a destructive action.
  (form.querySelector("[autofocus]") ?? (act && !destroys ? confirm : back)).focus();
}
