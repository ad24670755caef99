// The live telemetry, of any client's request.
import { contextStory } from "./context.js";
import { byId, fill, h, setText, throttled } from "./dom.js";
import { activities, expertMap } from "./expertmap.js";
import { average, overall, ratio, total } from "./figures.js";
import { bytes, count, counted, decimal, duration, percent } from "./format.js";
import { isListening, on, onNewModel, status, watch } from "./server.js";
import { barCount, tokenBars } from "./tokenbars.js";

const drawMap = expertMap(byId("map", "canvas"));
const drawBars = tokenBars(byId("bars", "canvas"));

/** The latest request's most recent tokens. @type {Step[]} */
let recent = [];
/** @type {Step | null} */
let latest = null;
/** @type {string[] | null} */
let layers = null;
/** The figures of the whole answer, once it has ended. @type {Figures | null} */
let whole = null;
let phase = "";

/** @param {string} id @param {[colour: string, label: string, value: string][]} entries */
function legend(id, entries) {
  fill(byId(id), ...entries.map(([colour, label, value]) => h("li", { className: colour }, h("span", {}, label), h("b", {}, value))));
}

/** @param {string} id @param {[colour: string, size: number][]} parts */
function shares(id, parts) {
  fill(byId(id), ...parts.filter(([, size]) => size).map(([className, size]) => {
    const part = h("span", { className });
    part.style.flexGrow = `${size}`;
    return part;
  }));
}

/** @param {Loaded} model @param {number} all @param {number} hit @param {number} read */
function story(model, all, hit, read) {
  if (!model.layers.length) return "This model has no experts: every token uses all of it.";
  if (!model.streams) return "Streaming is off, so the system pages experts in unseen.";
  const perToken = model.layers.reduce((sum, layer) => sum + layer.used, 0);
  if (!hit && !read) return `Each token needs only ${count(perToken)} of these ${count(all)} experts. The rest can stay on the disk.`;
  const subject = hit + read > perToken ? "The prompt" : phase ? "This token" : "The last token";
  return `${subject} needed ${count(hit + read)} of ${count(all)} experts. ${read ? `${count(read)} of them had to be read from the disk.` : "All were in memory already."}`;
}

/** On a narrow screen this stands in for the map. It covers the same tokens as the figures beside it. @param {Maybe} hitRate */
function showSources(hitRate) {
  const hit = Math.round((hitRate ?? 0) * 100);
  shares("sources-bar", hitRate === null ? [["disk", 1]] : [["read", 100 - hit], ["hit", hit]]);
  byId("sources-legend").hidden = hitRate === null;
  byId("sources-none").hidden = hitRate !== null;
  legend("sources-legend", [["read", `${100 - hit}% of experts from disk`, ""], ["hit", `${hit}% from memory`, ""]]);
}

function showMap() {
  const { model } = status;
  const map = layers ?? model?.layers.map(({ experts }) => "0".repeat(experts)) ?? [];
  const tally = activities.map(() => 0);
  for (const layer of map) for (const digit of layer) tally[Number(digit)]++;
  const [disk, cached, hit, read] = tally;
  const known = (/** @type {number} */ value) => (model?.streams && map.length ? count(value) : "–");
  drawMap(map.length ? map : Array(24).fill("0".repeat(32)));
  setText(byId("map-shape"), map.length ? `${counted(map.length, "layer")}, ${map[0].length} in each` : "");
  legend("map-legend", [["hit", "Used from memory", known(hit)], ["read", "Read from disk", known(read)], ["cached", "Cached, unused", known(cached)], ["disk", "Left on disk", known(disk)]]);
  const absent = status.offline ? "The server cannot be reached." : "Load a model, and its experts light up here as it writes.";
  setText(byId("map-story"), model ? story(model, disk + cached + hit + read, hit, read) : absent);
}

function showFigures() {
  const { rate } = whole ?? average(recent);
  const { hitRate, read } = whole ?? average(latest && !recent.length ? [latest] : recent); // before the first token, the prompt's
  showSources(hitRate);
  setText(byId("rate"), decimal(rate));
  setText(byId("hit-rate"), percent(hitRate));
  setText(byId("read"), bytes(read));
  setText(byId("resident"), bytes(latest?.rss_bytes ?? null));
  setText(byId("phase"), phase || (status.offline ? "No connection" : !status.model ? "No model" : latest ? "Last answer" : "Idle"));
  byId("phase").className = phase ? "active" : "";
  const [wall, stall] = [total(recent, "wall_ns"), total(recent, "stall_ns")].map((sum) => ratio(sum, 1e9 * recent.length));
  legend("bars-legend", wall !== null && stall === null
    ? [["compute", "In all", duration(wall)]]
    : [["compute", "Computing", duration(wall === null || stall === null ? null : wall - stall)], ["read", "Waiting for disk", duration(stall)]]);
  drawBars(recent);
}

function showMemory() {
  const { model } = status;
  byId("memory").hidden = !model?.streams;
  if (!model) return;
  const { dense, cache, other } = model.memory;
  /** @type {[string, string, number][]} */
  const parts = [["cached", "Expert cache", cache], ["compute", "Dense weights", dense], ["other", "Context and rest", other]];
  setText(byId("memory-total"), `${bytes(dense + cache + other)} for a ${bytes(model.bytes)} model`);
  shares("memory-bar", parts.map(([colour, , size]) => [colour, size]));
  legend("memory-legend", parts.map(([colour, label, size]) => [colour, label, bytes(size)]));
  setText(byId("context-story"), contextStory(model));
}

export function startLive() {
  const [redrawMap, redrawFigures] = [throttled(showMap, 250), throttled(showFigures, 500)];
  const showAll = () => [redrawMap, redrawFigures, showMemory].forEach((show) => show());
  const forget = () => ([recent, whole, latest, layers, phase] = [[], null, null, null, ""]);
  // A change that the stream tells of comes in order with the figures, while the status may lag behind the new model's first.
  onNewModel(() => (!isListening() || status.offline) && forget());
  on("status", (event) => {
    if (event.status !== "ok" || phase) forget(); // the end of an answer that was under way has been missed
    showAll();
  });
  on("prefill", ({ processed, total: tokens }) => {
    phase = `Prompt ${percent(processed / tokens)}`;
    redrawFigures();
  });
  on("step", (step) => {
    if (step.request !== latest?.request) [recent, whole] = [[], null];
    latest = step;
    if (step.phase === "decode") [recent, phase] = [[...recent.slice(1 - barCount), step], "Writing"];
    redrawFigures();
  });
  on("experts", (event) => {
    layers = event.layers;
    redrawMap();
  });
  on("end", (end) => {
    [phase, whole] = ["", overall(end)];
    showAll();
  });
  watch(showAll);
  showAll();
}
