// The API key. It lasts as long as the tab, and never stays in the address or the history.
import { byId, setText } from "./dom.js";

const item = "bigmoe/key";
let key = "";
/** @type {Promise<void> | null} */
let asking = null;

try {
  key = sessionStorage.getItem(item) ?? "";
} catch {
  // Storage is blocked.
}

/** @param {string} given */
function keep(given) {
  key = given.replace(/[^ -~]/g, "").trim(); // a header can hold nothing else
  try {
    sessionStorage.setItem(item, key);
  } catch {
    // It is asked for again after a reload.
  }
}

export const currentKey = () => key;

export function takeKeyFromAddress() {
  if (!location.hash.startsWith("#key=")) return;
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("key"); // base64 has plus signs
  history.replaceState(null, "", location.pathname);
  keep(given ?? "");
  byId("key-dialog", "dialog").close();
}

/** Resolves when there may be a better key. */
export function askForKey() {
  return (asking ??= new Promise((resolve) => {
    const dialog = byId("key-dialog", "dialog");
    const input = byId("key", "input");
    setText(byId("key-reason"), key ? "The key was refused. Enter the one that the server was started with." : "Enter the API key that it was started with.");
    dialog.onclose = () => {
      if (input.value) keep(input.value);
      input.value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  }));
}
