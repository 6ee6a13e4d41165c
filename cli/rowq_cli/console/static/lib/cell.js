// State that outlives the component which shows it.

import { useLayoutEffect, useState } from "../vendor/hooks.js";

/** @template T */
export class Cell {
  /** @type {Set<(value: T) => void>} */
  listeners = new Set();

  constructor(/** @type {T} */ value) {
    this.value = value;
  }

  set(/** @type {T} */ value) {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }

  /** A hook that returns the value, and renders the component again when it changes. */
  use() {
    const [, show] = useState(this.value);
    useLayoutEffect(() => {
      const listener = (/** @type {T} */ value) => show(() => value);
      this.listeners.add(listener);
      listener(this.value);
      return () => void this.listeners.delete(listener);
    }, [this]);
    return this.value;
  }
}

/** @type {Map<string, Cell<any>>} */
const cells = new Map();

/**
 * Return the one cell with this key. Its value also survives a reload of the tab.
 * @template T
 * @param {string} key
 * @param {T} initial
 * @returns {Cell<T>}
 */
export function remembered(key, initial, storage = sessionStorage) {
  let cell = cells.get(key);
  if (!cell) {
    const stored = storage.getItem(key);
    cell = new Cell(stored === null ? initial : JSON.parse(stored));
    cell.listeners.add((value) => {
      try {
        storage.setItem(key, JSON.stringify(value));
      } catch {
        // A value that exceeds the browser's quota still lasts until the tab is reloaded.
        storage.removeItem(key);
      }
    });
    cells.set(key, cell);
  }
  return cell;
}
