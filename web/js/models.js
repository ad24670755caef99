// The models: those on the disk, downloads, and the catalog.
import { Refusal, request } from "./api.js";
import { contextStory } from "./context.js";
import { confirm } from "./dialogs.js";
import { byId, h, refill, setText } from "./dom.js";
import { bytes, duration, explain, sentence } from "./format.js";
import { notify, withdraw } from "./notices.js";
import { command, status, watch } from "./server.js";
import { load } from "./settings.js";

/** @type {Library | null} */
let library = null;
/** That of the status for which the library was fetched. */
let revision = "";
let layout = "";
/** Unload appears where Cancel was, so it is off for a moment after a load. This is the timer, or 0. */
let settling = 0;
const revisionNow = () => `${status.instance} ${status.revision}`;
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
async function remove({ id, name, bytes: size, place, link }) {
  const shared = place === "cache" ? " Other programs that share Hugging Face’s cache lose it too." : "";
  const agreed = link
    ? await confirm(`Remove the link to ${name}?`, "The file that it leads to stays where it is.", "Remove")
    : await confirm(`Delete ${name}?`, `This frees up to ${bytes(size)}, and deletes its stored prompts too.${shared}`, "Delete");
  if (agreed) await command("delete", { id });
}

/** @param {Stored} model */
function origin({ place, owner, link }) {
  if (link) return `a link in ${owner}`;
  return place === "cache" || place === "folder" ? `in ${owner}` : `from ${owner}`;
}

/** @param {Stored} model */
function storedRow(model) {
  const { id, name, complete, problem } = model;
  if (status.loading?.id === id) {
    const cancel = status.loading.cause !== "back" && action(`use-${id}`, "Cancel", name, () => command("cancel-load", { id }));
    return row(name, progressParts("load", name), [cancel]);
  }
  const size = complete ? bytes(model.bytes) : `Incomplete: ${bytes(model.bytes)}${model.total ? ` of ${bytes(model.total)}` : ""}`;
  const facts = h("p", {}, `${size} · ${origin(model)}`);
  if (status.model?.id === id) {
    const notices = status.model.notices.map((notice) => h("p", { className: "caveat" }, sentence(notice)));
    const details = [facts, h("p", {}, `Loaded. ${sentence(status.model.summary)}`), h("p", {}, contextStory(status.model)), ...notices];
    return row(name, details, [!status.loading && action(`use-${id}`, "Unload", name, () => command("unload", { id }), "unload")], "loaded");
  }
  const obstacle = !model.resumable && (problem ?? (!complete && "some of its files are missing; finish downloading or copying them"));
  return row(name, [facts, obstacle && h("p", { className: "caveat" }, sentence(obstacle))], [
    model.deletable && action(`delete-${id}`, model.link ? "Remove link" : "Delete", name, () => remove(model), "quiet"),
    complete && !problem && action(`use-${id}`, "Load", name, () => load(id), "primary"),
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
  refill(byId("stored"), ...rows, !rows.length && h("li", { className: "muted" }, "No model yet. Download one from the catalog below. Those of Ollama, LM Studio and llama.cpp show here by themselves."));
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
  byId("stored").querySelector(".unload")?.toggleAttribute("disabled", settling > 0);
  for (const download of status.downloads) showProgress(download.id, download);
  if (status.loading) showProgress("load", status.loading);
}

async function fetchLibrary() {
  const asked = (revision = revisionNow());
  if (status.offline) return;
  try {
    const answer = await (await request("app/models")).json();
    if (asked === revision) library = answer;
    withdraw("library");
  } catch (error) {
    if (error instanceof Refusal) notify("library", explain(error)); // the status tells of a lost connection
  }
  show();
}

function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => {
    settling = 0;
    show();
  }, 1000);
}

export function startModels() {
  const source = byId("source", "input");
  byId("custom").onsubmit = async (event) => {
    event.preventDefault();
    if (await download(source.value)) source.value = "";
  };
  let wasLoading = false;
  watch(() => {
    if (wasLoading && !status.loading) settle();
    wasLoading = Boolean(status.loading);
    byId("library").hidden = Boolean(status.offline);
    if (revision === revisionNow()) show();
    else fetchLibrary();
  });
  // Other programs add files too.
  const look = () => location.hash === "#models" && !document.hidden && fetchLibrary();
  addEventListener("hashchange", look);
  setInterval(() => status.downloads.length || look(), 4000);
}
