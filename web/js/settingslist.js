// Every setting, under the name that the server knows it by.
import { bytes } from "./format.js";

/**
 * @typedef {object} Setting
 * @property {string} name
 * @property {string} label
 * @property {string} about
 * @property {[least: number, most: number, fractional?: boolean]} [range] makes it a number
 * @property {Record<string, unknown>} [choices] makes it a menu
 * @property {boolean} [long]
 * @property {(model: Loaded) => string | number} [now] the value in force
 */

const onOrOff = { On: true, Off: false };
const cacheTypes = { "Off (f16)": "f16", ...Object.fromEntries(["q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"].map((type) => [type, type])) };

/** @type {{title: string, about: string, when: "load" | "answer", lossy?: boolean, settings: Setting[]}[]} */
export const groups = [
  {
    title: "Answers", about: "These apply from the next message.", when: "answer",
    settings: [
      { name: "system", label: "System prompt", about: "Instructions that come before every conversation.", long: true },
      { name: "enable_thinking", label: "Thinking", about: "Whether the model reasons first, if it can. Off answers sooner.", choices: onOrOff },
      { name: "temperature", label: "Temperature", about: "0 always takes the likeliest token. More gives more variety.", range: [0, 5, true] },
      { name: "top_p", label: "Top-p", about: "Chooses among the likeliest tokens that add up to this probability.", range: [0, 1, true] },
      { name: "max_tokens", label: "Longest answer", about: "In tokens, reasoning included. Otherwise only the context ends it.", range: [1, 1 << 24] },
    ],
  },
  {
    title: "Lossless", about: "These change speed and memory. Every logit keeps stock llama.cpp’s bits. They apply when a model is loaded.", when: "load",
    settings: [
      {
        name: "context", label: "Cap on the context", about: "In tokens; 0 is no cap. The context grows as a conversation needs, and the cache gives way.",
        range: [0, 1 << 24], now: (m) => (m.context_bound === "asked" ? m.context : "no cap"),
      },
      { name: "memory", label: "Memory limit", about: "A cap on the whole program, such as 6G." },
      { name: "cache", label: "Expert cache", about: "Memory for experts, in MiB or as 2G. More of it means fewer reads.", now: (m) => bytes(m.memory.cache) },
      { name: "threads", label: "Threads", about: "Cores that compute. More than the fast ones usually slows it down.", range: [1, 512], now: (m) => m.threads },
      { name: "batch", label: "Prompt batch", about: "Prompt tokens in one pass. A larger one reads less and takes more memory.", range: [1, 1 << 16], now: (m) => m.batch },
      { name: "readers", label: "Reads in flight", about: "How many reads the disk is given at once.", range: [1, 64], now: (m) => m.readers },
      {
        name: "dense_weights", label: "Dense weights", about: "Where the weights that every token uses are held. The system may drop mapped ones.",
        choices: { "In memory": "anon", Mapped: "mmap", "Mapped, preloaded": "warm" },
      },
      { name: "lookahead", label: "Lookahead", about: "Guesses the next experts, and reads them while the CPU computes.", choices: onOrOff },
      { name: "stream", label: "Expert streaming", about: "Off runs stock llama.cpp on the mapped file, to compare with.", choices: onOrOff },
    ],
  },
  {
    title: "Lossy", about: "These change the answers to gain speed or a longer context, and every such answer is marked. They apply when a model is loaded; 0 is off.", when: "load", lossy: true,
    settings: [
      { name: "experts_used", label: "Experts for each token", about: "Fewer than the model was trained with are faster and less accurate.", range: [0, 512] },
      { name: "drop_cold", label: "Drop cold experts", about: "Skips an uncached expert with less than this part of an even share. 0 to 1.", range: [0, 1, true] },
      { name: "cache_aware", label: "Cache-aware routing", about: "Leans towards experts that are already cached. 0 to 1; try 0.15.", range: [0, 1, true] },
      { name: "cache_type_k", label: "Context’s keys", about: "Holds them in fewer bits, so that a longer context fits. q8_0 about halves them.", choices: cacheTypes },
      { name: "cache_type_v", label: "Context’s values", about: "The same for the values.", choices: cacheTypes },
    ],
  },
];
