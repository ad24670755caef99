// Finding maths in a model's text, in the forms that models write. Prices, shell variables and regular expressions are not maths.

/** @typedef {{raw: string, tex: string, display: boolean}} Formula */

/** No formula is longer, so an opening that is never closed costs a bounded search. */
const longest = 4000;
export const opening = /\$|\\[([]|\\begin\{|\\boxed\{/;
const environment = /^\\begin\{((?:equation|align|alignat|gather|multline|aligned|cases|array|[pbvBV]?matrix)\*?)\}[^]*?\\end\{\1\}/;

/** Words that only spaces separate, with none of TeX's signs. @param {string} text */
const isProse = (text) => !/[\\^_={}]/.test(text) && /[\p{L}\d.,)] +\(?\p{L}{2}|\p{L}{2} +[\p{L}\d]|^\s+\p{L}{2,}\s+$|\p{Script=Han}/u.test(text);

/** @param {string} tex between two single dollars @param {string} before @param {string} after */
function isMaths(tex, before, after) {
  const [spaceFirst, spaceLast] = [/^\s/.test(tex), /\s$/.test(tex)];
  if (spaceFirst !== spaceLast || !tex.trim() || isProse(tex) || /[A-Za-z\d]$/.test(before) || /^\d/.test(after)) return false;
  if (/^[A-Za-z_{(]/.test(after) && !/[A-Za-z\d}]$/.test(tex)) return false; // $HOME/$USER, but $n$th
  return !/^\d[\d.,]*[kKM]?(?:\*\*|[-–/,(]|, )$|^[A-Z_]{3,}[:/.]?$|^\{\w+\}/.test(tex) || /^[A-Z]{3}$/.test(tex); // but the triangle $ABC$
}

/** What a regular expression has and a formula has not. A lone \(a|b\) has none of it, and can mean that a divides b. */
const patternSigns = [
  /(?<!\\)\\[dws](?![A-Za-z])/, // \d
  /\[\^?(?:a-z|A-Z|0-9)/, // [a-z]
  /\.[*+]\??\\?[)\]]/, // (.*)
  /\\\)\S{0,20}(?<!\\)\\[1-9]/, // \(a\)\1
  /^["']?(?:s\/\S*\\\)\S{0,20}\/|\^\S*\\\()/, // s/\(a\)/ and ^\(a\)
  /\\\([a-z]{3,}(?:\\?\|[a-z]{3,})+\\\)/, // \(cat|dog\)
];

/** Whether the word at the start of a text is a regular expression. @param {string} text */
export function isPattern(text) {
  const word = /^[!-~]{0,400}/.exec(text)?.[0] ?? "";
  return patternSigns.some((sign) => sign.test(word));
}

/** The length of the command at the start, up to the brace that closes it, or 0. @param {string} text */
function commandLength(text) {
  let depth = 0;
  for (const { 0: sign, index } of text.matchAll(/\\.|[{}]/g)) {
    if (sign === "{") depth++;
    if (sign === "}" && --depth === 0) return index + 1;
  }
  return 0;
}

/** The formula at the start of a text, if there is one. @param {string} source @param {string} before the text that precedes it @returns {Formula | undefined} */
export function formulaAt(source, before = "") {
  if (source[0] !== "$" && source[0] !== "\\") return undefined;
  if (/^\\[([]/.test(source) && isPattern(source)) return undefined;
  const text = source.slice(0, longest);
  let [raw, tex] = /^\$\$(?!\$)([^`]+?)\$\$/.exec(text) ?? /^\\\[([^`]+?)\\\]/.exec(text) ?? [];
  if (raw && tex) return isProse(tex) || /^\\\[[\d, ]+\\\]$/.test(raw) ? undefined : { raw, tex, display: true }; // \[1\] is a citation
  [raw, tex] = /^\\\(([^`]+?)\\\)/.exec(text) ?? [];
  if (raw && tex) return { raw, tex, display: false };
  [raw, tex] = /^\$((?:\\.|[^\\$`\n])+)\$/.exec(text) ?? [];
  if (raw && tex) return isMaths(tex, before.slice(-1), text.slice(raw.length)) ? { raw, tex, display: false } : undefined;
  [raw] = environment.exec(text) ?? [];
  if (raw) return { raw, tex: raw, display: true };
  raw = text.startsWith("\\boxed{") ? text.slice(0, commandLength(text)) : "";
  return raw ? { raw, tex: raw, display: false } : undefined;
}
