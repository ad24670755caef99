// Markdown as models write it: with maths, and without the rules that would swallow a sign, a number or a cell of an answer.
// A tokenizer here returns false to leave the text to marked's own, and undefined to say that it is not of its kind.
import { formulaAt, isPattern, opening } from "./formulas.js";

/** @param {string} raw @returns {any} */
const literal = (raw) => ({ type: "text", raw, text: raw });

/** @type {import("marked").TokenizerExtension[]} */
const maths = [
  {
    // On lines of its own it comes before all else, as its lines can look like lists and headings.
    name: "formula", level: "block",
    start: (source) => /\n *(?:\$\$|\\\[|\\begin\{)/.exec(source.slice(0, source.indexOf("\n\n") + 1 || undefined))?.index,
    tokenizer(source) {
      const indent = /^ {0,3}/.exec(source)?.[0] ?? "";
      const formula = formulaAt(source.slice(indent.length));
      const rest = formula?.display && /^ *(?:\n|$)/.exec(source.slice(indent.length + formula.raw.length));
      return rest ? { ...formula, type: "formula", raw: indent + formula.raw + rest[0] } : undefined;
    },
  },
  {
    name: "formula", level: "inline",
    start: (source) => opening.exec(source)?.index,
    tokenizer(source, earlier) {
      const formula = formulaAt(source, earlier.at(-1)?.raw);
      return formula && { ...formula, type: "formula" };
    },
  },
];

/** In a path or a pattern, such as C:\Users\.config or \d+\.\d+, a backslash escapes nothing. @type {import("marked").TokenizerExtension} */
const backslashes = {
  name: "backslashes", level: "inline",
  tokenizer(source, earlier) {
    if (source[0] !== "\\") return undefined;
    const before = earlier.slice(-20).map(({ raw }) => raw.slice(-200)).join("").split(/\s/).at(-1) ?? "";
    const [word] = source.slice(0, 200).split(/\s/, 1);
    const isCode = isPattern(before + word) || (!formulaAt(source) && /\\\p{L}|\b[A-Z]:\\/u.test(before + word));
    return isCode ? literal(/^\\[\\*_]?/.exec(source)?.[0] ?? "\\") : undefined;
  },
};

/** The only addresses that become links. */
export const webOrMail = /^(?:https?:\/\/|mailto:)/i;

/** Otherwise the brackets and the address would vanish, as from f[i](x) and vector<std::string>. @template {{href: string}} T @param {T | undefined} token */
const ifItLeadsOut = (token) => (token && webOrMail.test(token.href) ? token : undefined);

/** Hides from the search for emphasis the stars of products and powers, and whatever is in a formula. @param {string} text */
function maskSigns(text) {
  const signs = /\$\$[^$]+\$\$|\$[^$\n]+\$|\\\(.{1,400}?\\\)|(?<=[A-Za-z\p{sc=Greek}\p{N})\]}])(?:\*(?=[A-Za-z\p{sc=Greek}\d({])|\*\*(?=[\d(]))/gu;
  return text.replace(signs, (found, at) => (found[0] === "*" || formulaAt(text.slice(at), text[at - 1]) ? found.replace(/[*_~]/g, "a") : found));
}

/** Code that is not marked as code, and whose stars neither begin nor end emphasis. */
const starredCode = new RegExp([
  /\b(?:char|FILE|\w{1,30}_t) \*{1,3}\w+\b(?!\*(?!\*))(?:, ?\*{1,3}\w+)*/, // char *a
  /\b(?:int|void|bool|float|double) \*{1,3}\w+(?:(?:, ?\*{1,3}\w+)+|(?=[;)[]| =))/, // int *a, *b, but not "double *or nothing*"
  /[(<]\w{0,30}\*{1,3}[)>]/, // (char*), COUNT(*)
  /(?<![\w*])\*(?:\.[a-z{*]|_\w+\.)(?![\w-]*\*(?![\w.*]))/, // *.go, *_test.go, but not *.gitignore*
  /\/\*\*?\/|(?<!\S)\*\*\/\*/, // src/*/a, **/*.go
  /(?<!\S)\/\*[^\n]{1,200}?\*\//, // a comment
  /'\*'|"\*"/,
].map(({ source }) => source).join("|"), "g");

/** @param {string} text */
const maskCode = (text) => text.replace(starredCode, (code) => code.replaceAll("*", "a"));

/** Lets bold end in punctuation with no space after it, as it does in Chinese and Japanese. @param {string} text */
const maskLastPunctuation = (text) => text.replace(/\*\*[^\s*][^*\n]*\*\*/g, (bold) => bold.replace(/\p{P}(?=\*\*$)/u, (mark) => "a".repeat(mark.length)));

/** The stars or underscores at the start, if they begin no emphasis. @param {string} source @param {string} before the character that precedes it */
function signsAt(source, before) {
  if (/[A-Za-z\d)\]]/.test(before) && source[0] === "*") return /^\*+/.exec(source)?.[0]; // 2*3*4, x**2
  if (/^(?:[\p{L}\p{N}}]\*(?!\*)|\/\*\.)/u.test(before + source.slice(0, 2)) && source[0] === "*") return "*"; // π*r, src/*.js
  if (/^\*(?:[,;?)\]|]|\\[)\]|]|\/(?![\w-]+\*))/.test(source)) return "*"; // SELECT a.*, b.*
  return /^__(?:[a-z]\w*|[A-Z][A-Z\d_]*)__/.exec(source)?.[0]; // __init__, __FILE__
}

/** @param {string} row */
const cellCount = (row) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).length;

/** @type {import("marked").TokenizerObject} */
const tokenizer = {
  html: () => undefined,
  tag: () => undefined,
  emStrong(source, masked) {
    const at = masked.length - source.length;
    if (source[0] === "*" && masked[at] === "a") return literal(/^\*_*/.exec(source)?.[0] ?? "*"); // a mask hid it
    const before = masked[at - 1] ?? "";
    const signs = signsAt(source, before);
    if (signs) return literal(signs);
    return source.startsWith("**") && /\p{L}/u.test(before) ? marked.Tokenizer.prototype.emStrong.call(this, source, masked, " ") : false; // 是**“重点”**
  },
  link(source) {
    return ifItLeadsOut(marked.Tokenizer.prototype.link.call(this, source));
  },
  autolink(source) {
    return ifItLeadsOut(marked.Tokenizer.prototype.autolink.call(this, source));
  },
  def(source) {
    return ifItLeadsOut(marked.Tokenizer.prototype.def.call(this, source));
  },
  reflink(source, links) {
    const token = marked.Tokenizer.prototype.reflink.call(this, source, links);
    return token?.type === "link" && token.raw === `[${token.text}]` ? { ...token, tokens: [literal(token.raw)] } : token; // or 2020[1] would read 20201
  },
  blockquote: (source) => (/^ *>(?:[=\d]|>> )/.test(source) ? undefined : false), // >= 5, >90%, Python's prompt
  del: (source) => (source.startsWith("~~") ? false : undefined), // ~5 to ~10
  list: (source) => (/^ *(?:\d{4,}[.)]|\d+[.)]\s*$|\+ +\d|- +[\d.,]+ *\n *[-_=]{2})/.test(source) ? undefined : false), // a year, a result, a written sum
  lheading: (source) => (/^.+\n {0,3}(?:={3,}|-{3,}) *(?:\n|$)/.test(source) ? false : undefined),
  table(source) {
    const table = marked.Tokenizer.prototype.table.call(this, source);
    const fits = (/** @type {string} */ rows) => rows.split("\n").every((row) => cellCount(row) <= (table?.header.length ?? 0));
    if (!table || fits(table.raw)) return table;
    // Cells beyond the header's would be dropped. Most come of a bar in code or in a formula.
    const escaped = table.raw.replace(/`[^`\n]+`|\$[^$\n]+\$|\\\(.+?\\\)/g, (span, at) =>
      (span[0] === "`" || formulaAt(table.raw.slice(at)) ? span.replace(/(?<!\\)\|/g, "\\|") : span));
    const mended = fits(escaped) && marked.Tokenizer.prototype.table.call(this, escaped);
    return mended ? { ...mended, raw: table.raw } : undefined;
  },
};

/** @type {import("marked").MarkedExtension} */
export const dialect = { breaks: true, extensions: [...maths, backslashes], tokenizer, hooks: { emStrongMask: (text) => maskLastPunctuation(maskSigns(maskCode(text))) } };

/** The number that each item of an ordered list was given. A list of nothing but 1s counts up. @param {import("marked").Tokens.List} list */
export function numbersOf({ items }) {
  const written = items.map(({ raw }) => parseInt(raw, 10));
  return written.every((number) => number === 1) ? written.map((_, index) => index + 1) : written;
}
