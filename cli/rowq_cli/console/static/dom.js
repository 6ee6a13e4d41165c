// Building elements. A string is always text: nothing in the console parses markup.

/** `h("a.brand", {href, onclick}, "text", child)`. An attribute that is false or null is left out. */
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity).filter(isPresent)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** With a `key`, pressing that key anywhere on the page clicks it. */
export function button(label, onclick, { kind = "plain", key } = {}) {
  const keyed = { "data-key": key, "aria-keyshortcuts": key };
  return h(`button.${kind}`, { type: "button", onclick, ...keyed }, label);
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

export function input(attributes) {
  return h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
}

/** Build a list from `[label, value]` pairs, skipping those that have no value. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => isPresent(value));
  return h(
    "dl.facts",
    known.map(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

export function queueLink(name, attributes = {}) {
  return h("a", { href: `#/queues/${encodeURIComponent(name)}`, ...attributes }, name);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
