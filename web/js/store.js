// Records in the browser's storage, each under its own key: bigmoe/FORMAT/KIND/ID.
// So tabs do not overwrite each other's other records, and one format never touches another's.
import { h, saveFile } from "./dom.js";
import { notify, withdraw } from "./notices.js";

const root = "bigmoe/";
const format = `${root}1/`;

/** What the browser would not take. It lasts until the tab closes. @type {Map<string, string>} */
const unsaved = new Map();
/** @type {Map<string, (record: any) => boolean>} */
const kinds = new Map();

export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** @template T @param {(storage: Storage) => T} use @returns {T | undefined} nothing if storage is full or blocked */
function attempt(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

const keys = () => [...new Set([...(attempt(Object.keys) ?? []), ...unsaved.keys()])].filter((key) => key.startsWith(root));

/** @param {string} key */
const text = (key) => unsaved.get(key) ?? attempt((storage) => storage.getItem(key)) ?? null;

/** @param {string} key @returns {any} nothing for a record that is absent, damaged or of another format */
function read(key) {
  const valid = key.startsWith(format) && kinds.get(key.split("/")[2]);
  try {
    const record = JSON.parse(text(key) ?? "");
    return valid && valid(record) ? record : undefined;
  } catch {
    return undefined;
  }
}

/** @param {string} key @param {string} value */
function write(key, value) {
  unsaved.set(key, value);
  flush();
}

function flush() {
  for (const [key, value] of unsaved) {
    attempt((storage) => {
      storage.setItem(key, value);
      unsaved.delete(key);
    });
  }
  if (!unsaved.size) return withdraw("quota");
  const advice = "This browser’s storage is full or blocked, so the latest changes last only while this tab is open. Delete old conversations or runs, or export.";
  notify("quota", advice, h("button", { onclick: exportAll }, "Export"));
}

/** @template T */
export class Store {
  /** @param {string} kind @param {(record: any) => boolean} valid may also throw */
  constructor(kind, valid) {
    this.prefix = `${format}${kind}/`;
    kinds.set(kind, valid);
  }

  /** @param {string} id @returns {T | undefined} */
  get(id) {
    return read(this.prefix + id);
  }

  /** @returns {T[]} */
  all() {
    return keys().flatMap((key) => (key.startsWith(this.prefix) ? (read(key) ?? []) : []));
  }

  /** @param {string} id @param {T} record */
  put(id, record) {
    this.#spareDamaged(id);
    write(this.prefix + id, JSON.stringify(record));
  }

  /** @param {string} id */
  remove(id) {
    this.#spareDamaged(id);
    unsaved.delete(this.prefix + id);
    attempt((storage) => storage.removeItem(this.prefix + id));
    flush();
  }

  /** @param {(id: string) => void} listener is told of another tab's changes */
  watch(listener) {
    addEventListener("storage", ({ key }) => key?.startsWith(this.prefix) && listener(key.slice(this.prefix.length)));
  }

  /** @param {string} id */
  #spareDamaged(id) {
    const old = text(this.prefix + id);
    if (old !== null && this.get(id) === undefined) write(`${root}damaged/${newId()}`, old);
  }
}

/** Saves every record as it is stored, readable or not. */
export function exportAll() {
  const records = Object.fromEntries(keys().map((key) => [key, text(key)]));
  saveFile("bigmoe-data.json", "application/json", JSON.stringify({ format: 1, records }, null, 1));
}

/** Call it once every Store exists. */
export function guardStorage() {
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
  const unread = keys().filter((key) => read(key) === undefined).length;
  if (!unread) return;
  const advice = `Stored items that are damaged or from a newer BigMoe: ${unread}. They are not shown, and are kept as they are.`;
  notify("unread", advice, h("button", { onclick: exportAll }, "Export"));
}
