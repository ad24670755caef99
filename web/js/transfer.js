// Exporting everything to a file, and merging such a file in.
import { conversations, drafts } from "./conversations.js";
import { byId, setText } from "./dom.js";
import { bytes, counted, explain } from "./format.js";
import { labelOf } from "./settingslist.js";
import { announceAll, decode, exportAll } from "./store.js";
import { renumbered } from "./versions.js";

/** Several times what any browser stores for a page. */
const maxBytes = 32 << 20;
const maxRecords = 20_000;
/** The kinds that are imported. A deletion that another server is owed is not one. */
const nouns = new Map([["chat", "conversation"], ["draft", "draft"], ["setting", "setting"], ["run", "run"]]);

/** @param {File} file @returns {Promise<[key: string, text: unknown][]>} */
async function recordsIn(file) {
  if (file.size > maxBytes) throw new Error(`it has ${bytes(file.size)}, and an export has at most ${bytes(maxBytes)}`);
  const text = await file.text();
  let data;
  try {
    data = JSON.parse(text);
  } catch (cause) {
    throw new Error("it is cut short, or is not a file that Export saved", { cause });
  }
  if (data?.format > 1) throw new Error("a newer BigMoe saved it");
  if (data?.format !== 1 || !data.records || typeof data.records !== "object") throw new Error("it is not a file that Export saved");
  const records = Object.entries(data.records);
  if (records.length > maxRecords) throw new Error(`it has more than ${counted(maxRecords, "item")}`);
  return records;
}

/** Returns what it did, in words. @param {[key: string, text: unknown][]} records */
function merge(records) {
  /** @type {Map<string, number>} */
  const added = new Map();
  const keptSettings = [];
  let merged = 0;
  const read = records.flatMap(([key, text]) => (typeof text === "string" && decode(key, text)) || []);
  const unread = records.length - read.length;
  /** @type {Map<string, Message[]>} */
  const theirMessages = new Map(read.filter(({ store }) => store === conversations).map(({ id, record }) => [id, record.messages]));
  // Drafts come last, since their corrections follow the questions to wherever the merge has put them.
  for (const { store, id, record } of read.sort((a, b) => Number(a.store === drafts) - Number(b.store === drafts))) {
    const noun = nouns.get(store.kind);
    if (!noun) continue;
    const outcome = store.admit(id, store === drafts ? renumbered(record, conversations.get(id)?.messages ?? [], theirMessages.get(id) ?? []) : record);
    if (outcome === "added") added.set(noun, (added.get(noun) ?? 0) + 1);
    else if (outcome === "merged") merged++;
    else if (store.kind === "setting" && store.get(id) !== record) keptSettings.push(labelOf(id));
  }
  announceAll();
  const additions = [...nouns.values()].filter((noun) => added.has(noun)).map((noun) => counted(added.get(noun) ?? 0, noun));
  return [
    additions.length && `Added ${additions.join(", ")}.`,
    merged && `${counted(merged, "item")} that you had gained the file’s words, beside your own.`,
    !additions.length && !merged && "The file has nothing new.",
    keptSettings.length && `Your own settings stay where the file’s differ: ${keptSettings.join(", ")}.`,
    unread && `Left out ${counted(unread, "item")}, damaged or from a newer BigMoe.`,
  ].filter(Boolean).join(" ");
}

export function startTransfer() {
  const [chooser, report] = [byId("import-file", "input"), byId("import-report")];
  byId("export").onclick = exportAll;
  byId("import").onclick = () => chooser.click();
  chooser.onchange = async () => {
    const file = chooser.files?.[0];
    if (!file) return;
    try {
      setText(report, merge(await recordsIn(file)));
      report.className = "";
    } catch (error) {
      setText(report, `${file.name} was not imported. ${explain(error)}`);
      report.className = "caveat";
    }
    chooser.value = ""; // or the same file could not be chosen again
    report.scrollIntoView({ block: "nearest" });
  };
}
