// The models: those on the disk, downloads, and the catalog.
import { request } from "./api.js";
import { contextStory } from "./context.js";
import { byId, confirmDeletion, h, refill, setText } from "./dom.js";
import { bytes, duration, explain, sentence } from "./format.js";
import { notify } from "./notices.js";
import { command, status, watch } from "./server.js";
import { load } from "./settings.js";

/** @type {Library | null} */
let library = null;
let revision = -1;
let layout = "";
/** Recent progress of each download, for its speed. @type {Map<string, {time: number, done: number, stage: string}[]>} */
const samples = new Map();

/** @param {string} id @param {string} label @param {string} subject @param {() => unknown} onclick */
const action = (id, label, subject, onclick, className = "") => h("button", { id, className, ariaLabel: `${label} ${subject}`, onclick }, label);

/** @param {string} name @param {import("./dom.js").Child[]} details @param {import("./dom.js").Child[]} actions */
const row = (name, details, actions, className = "") =>
  h("li", { className }, h("div", {}, h("h3", {}, name), ...details), h("div", { className: "toolbar" }, ...actions));

/** @param {string} id @param {string} name */
const progressParts = (id, name) => [h("p", { id: `stage-${id}` }), h("progress", { id: `progress-${id}`, ariaLabel: name })];

/** @param {Download} download */
function downloadRow({ id, name, error }) {
  const details = error ? [h("p", { className: "caveat", role: "alert" }, sentence(error))] : progressParts(id, name);
  return row(name, details, [action(`cancel-${id}`, error ? "Dismiss" : "Cancel", name, () => command("cancel", { id }))]);
}

/** @param {Stored} model */
async function remove({ id, name, bytes: size, place }) {
  const shared = place === "cache" ? " Other programs that share Hugging Face’s cache lose it too." : "";
  if (await confirmDeletion(`Delete ${name}?`, `This frees up to ${bytes(size)}, and deletes its stored prompts too.${shared}`)) await command("delete", { id });
}

/** @param {Stored} model */
function storedRow(model) {
  const { id, name } = model;
  const unload = (/** @type {string} */ label) => action(`use-${id}`, label, name, () => command("unload", {}));
  if (status.loading?.id === id) return row(name, progressParts("load", name), [unload("Cancel")]);
  if (status.model?.id === id) {
    const notices = status.model.notices.map((notice) => h("p", { className: "caveat" }, sentence(notice)));
    return row(name, [h("p", {}, `Loaded. ${sentence(status.model.summary)}`), h("p", {}, contextStory(status.model)), ...notices], [unload("Unload")], "loaded");
  }
  const origin = { cache: "downloaded", folder: "imported", elsewhere: "given at the start" }[model.place];
  const size = model.complete ? `${bytes(model.bytes)} · ${origin}` : `Incomplete: ${bytes(model.bytes)}${model.total ? ` of ${bytes(model.total)}` : ""}`;
  return row(name, [h("p", {}, size)], [
    model.place !== "elsewhere" && action(`delete-${id}`, "Delete", name, () => remove(model), "quiet"),
    model.complete && action(`use-${id}`, "Load", name, () => load(id), "primary"),
    model.resumable && action(`use-${id}`, "Resume", name, () => download(id)),
  ]);
}

/** @param {string} name */
async function download(name) {
  const started = await command("download", { name });
  if (started) byId("stored").scrollIntoView({ block: "nearest" });
  return started;
}

/** @param {Offer} offer @param {Library} library */
function offerCard({ id, title, about, quant, size, fit }, { stored, machine }) {
  const here = stored.some((model) => model.entry === id && model.complete);
  const coming = status.downloads.some((download) => download.entry === id && !download.error);
  const tooBig = machine.disk_free !== null && size > machine.disk_free && !stored.some((model) => model.entry === id);
  return h("li", { className: "card" },
    h("h3", {}, title),
    h("p", { className: "muted" }, about),
    h("p", { className: `fit ${fit.mode}` }, fit.summary),
    h("div", { className: "toolbar" },
      h("span", { className: tooBig ? "caveat" : "muted" }, `${bytes(size)} · ${tooBig ? "more than the disk has free" : quant}`),
      here || coming ? h("span", { className: "badge" }, here ? "On this device" : "Downloading") : action(`get-${id}`, "Download", title, () => download(id))));
}

/** @param {Library} library */
function showLibrary(library) {
  const { memory, threads, disk_free: free, disk_speed: speed } = library.machine;
  const facts = [
    ["free memory", bytes(memory)], ["fast cores", `${threads}`], ["free on disk", bytes(free)],
    ["disk reads", status.measuring ? "measuring…" : speed ? `${bytes(speed)}/s` : "unmeasured"],
  ];
  refill(byId("machine"), ...facts.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))));
  const settled = library.stored.filter(({ id, complete }) => complete || !status.downloads.some((download) => download.model === id && !download.error));
  const rows = [...status.downloads.map(downloadRow), ...settled.map(storedRow)];
  refill(byId("stored"), ...rows, !rows.length && h("li", { className: "muted" }, "No model yet. Download one from the catalog."));
  refill(byId("catalog"), ...library.catalog.map((offer) => offerCard(offer, library)));
}

/** @param {string} id @param {Progress} progress */
function pace(id, { stage, done, total }) {
  const time = performance.now() / 1000;
  const recent = [...(samples.get(id) ?? []).filter((sample) => sample.stage === stage && sample.time > time - 10), { time, done, stage }];
  samples.set(id, recent);
  const speed = (done - recent[0].done) / (time - recent[0].time);
  return speed > 0 ? ` · ${bytes(speed)}/s · ${duration(Math.ceil((total - done) / speed))} left` : "";
}

/** @param {string} id @param {Progress} progress */
function showProgress(id, progress) {
  const { stage, done, total } = progress;
  if (!document.getElementById(`stage-${id}`)) return;
  setText(byId(`stage-${id}`), total ? `${stage}: ${bytes(done)} of ${bytes(total)}${pace(id, progress)}` : stage);
  if (total) Object.assign(byId(`progress-${id}`), { max: total, value: done });
}

/** Progress is written in place, since a button that is replaced under a finger loses its tap. */
function show() {
  if (!library) return;
  const next = JSON.stringify([library, status], (key, value) => (["stage", "done", "total"].includes(key) ? undefined : value));
  if (next !== layout) showLibrary(library);
  layout = next;
  for (const download of status.downloads) showProgress(download.id, download);
  if (status.loading) showProgress("load", status.loading);
}

async function fetchLibrary() {
  const asked = (revision = status.revision);
  try {
    const answer = await (await request("app/models")).json();
    if (asked === revision) library = answer;
  } catch (error) {
    notify("connection", explain(error));
  }
  show();
}

export function startModels() {
  const source = byId("source", "input");
  byId("custom").onsubmit = async (event) => {
    event.preventDefault();
    if (await download(source.value)) source.value = "";
  };
  watch(() => (status.revision === revision ? show() : fetchLibrary()));
  // Other programs add files too.
  const look = () => location.hash === "#models" && !document.hidden && fetchLibrary();
  addEventListener("hashchange", look);
  setInterval(() => status.downloads.length || look(), 4000);
}
