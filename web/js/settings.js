// The settings: their form, and what they ask of a load and of an answer.
import { byId, fill, h } from "./dom.js";
import { command, status, watch } from "./server.js";
import { groups } from "./settingslist.js";
import { exportAll, Store } from "./store.js";

/** @typedef {import("./settingslist.js").Setting} Setting */

/** @type {Store<string>} */
const chosen = new Store("setting", (value) => typeof value === "string");
const form = byId("settings-form", "form");

/** @param {"load" | "answer"} when @returns {Record<string, unknown>} */
function values(when) {
  const settings = groups.filter((group) => group.when === when).flatMap((group) => group.settings);
  return Object.fromEntries(settings.flatMap(({ name, range, choices }) => {
    const text = chosen.get(name);
    if (!text) return [];
    return [[name, range ? Number(text) : choices ? choices[text] : text]];
  }));
}

export const answerSettings = () => values("answer");

/** Loads a model with the settings, and goes to the chat. @param {string} id */
export async function load(id) {
  if (await command("load", { id, settings: values("load") })) location.hash = "chat";
}

/** @param {Setting} setting */
function controlFor({ range, choices, long }) {
  if (choices) return h("select", {}, h("option", { value: "" }, "Default"), ...Object.keys(choices).map((choice) => h("option", {}, choice)));
  if (long) return h("textarea", { rows: 2 });
  if (range) return h("input", { autocomplete: "off", type: "number", min: `${range[0]}`, max: `${range[1]}`, step: range[2] ? "any" : "1" });
  return h("input", { autocomplete: "off" });
}

/** @param {Setting} setting */
function row(setting) {
  const { name, label, about, long } = setting;
  const control = controlFor(setting);
  const id = (control.id = `setting-${name}`);
  control.setAttribute("aria-describedby", `${id}-about`);
  control.onchange = () => {
    if (!control.reportValidity()) return;
    if (control.value.trim()) chosen.put(name, control.value);
    else chosen.remove(name);
  };
  return h("div", { className: long ? "setting long" : "setting" },
    h("div", {}, h("label", { htmlFor: id }, label), h("p", { id: `${id}-about` }, about)), control);
}

const everySetting = groups.flatMap((group) => group.settings);

function showValues() {
  for (const { name } of everySetting) Object.assign(byId(`setting-${name}`), { value: chosen.get(name) ?? "" });
}

function showModel() {
  byId("apply", "button").disabled = !status.model;
  for (const { name, now } of everySetting) {
    byId(`setting-${name}`).setAttribute("placeholder", now && status.model ? `now ${now(status.model)}` : "Default");
  }
}

export function startSettings() {
  fill(byId("setting-groups"), ...groups.map(({ title, about, lossy, settings }) =>
    h("fieldset", { className: lossy ? "lossy" : "" }, h("legend", {}, title), h("p", { className: "muted" }, about), h("div", { className: "card" }, ...settings.map(row)))));
  byId("apply").onclick = () => form.reportValidity() && status.model && load(status.model.id);
  byId("reset").onclick = () => {
    for (const { name } of everySetting) chosen.remove(name);
    showValues();
  };
  byId("export").onclick = exportAll;
  chosen.watch(showValues);
  watch(showModel);
  showValues();
  showModel();
}
