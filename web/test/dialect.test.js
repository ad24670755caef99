import assert from "node:assert/strict";
import test from "node:test";
import * as marked from "marked";
import { dialect } from "../js/dialect.js";

globalThis.marked = marked;
const parser = new marked.Marked(dialect, { extensions: [{ name: "formula", renderer: ({ tex, display }) => (display ? `⟦${tex.trim()}⟧` : `⟨${tex.trim()}⟩`) }] });
const render = (text) => parser.parse(text).replace(/<\/?p>|\n/g, "").replaceAll("&#39;", "'").replaceAll("&quot;", '"').replaceAll("&lt;", "<").replaceAll("&gt;", ">");

test("signs, numbers and prices stay as they were written", () => {
  for (const text of [
    "2*3*4", "a*b*c and x*(y+1)*z", "2**3 + 4**2", "a**b + c**d", "2*-3*-4", "(a+b)*(c+d)*2", "2 * 3 * 4", "f(*args, **kwargs)", "call __init__ first", "~5 to 7~10",
    "149600. That is the distance.", "42.", "+ 30", "$5 and $10", "from $5 to $10, or $20.", "$5-$10", "$5/$10", "5$ or 10$", "5 $ and 10 $", "$ 5 and $ 10",
    "US$5 or CA$7", "costs $5 (in US$)", "$HOME/$USER", "$PATH:$HOME", "${a} and ${b}", "$$ to $$$", "$1,000, $2,000", "价格是$5，优惠后是$", "$$ never closed", "$a $b",
  ]) assert.equal(render(text), text);
});

test("maths is found in the forms that models write, and emphasis still works", () => {
  for (const [text, want] of Object.entries({
    "$x$, $a_1 * b_1 * c$ and $ax + b$": "⟨x⟩, ⟨a_1 * b_1 * c⟩ and ⟨ax + b⟩",
    "so $ x + 1 $ is $ 2 $.": "so ⟨x + 1⟩ is ⟨2⟩.",
    "$5 for $x^2$ and $10": "$5 for ⟨x^2⟩ and $10",
    "the $n$th of $ABC$ costs $\\$5$": "the ⟨n⟩th of ⟨ABC⟩ costs ⟨\\$5⟩",
    "设$x$为": "设⟨x⟩为",
    "\\(a_i\\) and \\( b_i \\)": "⟨a_i⟩ and ⟨b_i⟩",
    "Then:\n$$\na\n=\n- b\n$$\nDone": "Then:⟦a=- b⟧Done",
    "\\[\n\\frac12\n\n+ 1\n\\]": "⟦\\frac12+ 1⟧",
    "so $$x$$ and \\[y\\], see \\[1\\]": "so ⟦x⟧ and ⟦y⟧, see [1]",
    "\\begin{align*}\na &= 1 \\\\\n\\end{align*}": "⟦\\begin{align*}a &= 1 \\\\\\end{align*}⟧",
    "It is \\boxed{\\frac{1}{2}}.": "It is ⟨\\boxed{\\frac{1}{2}}⟩.",
    "- So:\n  $$\n  a\n  - b\n  $$": "<ul><li>So:⟦a- b⟧</li></ul>",
    "`$x$` and $5 `$y`": "<code>$x$</code> and $5 <code>$y</code>",
    "**$5** or **$10**": "<strong>$5</strong> or <strong>$10</strong>",
    "**2*3*4 = 24** and *so 2*3*": "<strong>2*3*4 = 24</strong> and <em>so 2*3</em>",
    "*see $x^*$ here*": "<em>see ⟨x^*⟩ here</em>",
    "**N**ational, 这是**重点**啊, ***both***, ~~gone~~": "<strong>N</strong>ational, 这是<strong>重点</strong>啊, <em><strong>both</strong></em>, <del>gone</del>",
    "**a**, **b** *c* (**d**)": "<strong>a</strong>, <strong>b</strong> <em>c</em> (<strong>d</strong>)",
  })) assert.equal(render(text), want, text);
});

test("code that is not marked as code loses no character", () => {
  for (const text of [
    String.raw`C:\Users\me\.config\_x\*.txt`, String.raw`\\server\share`, String.raw`D:\.cache`, String.raw`\d+\.\d+`, "src/*.js and lib/*.js", "COUNT(*) and COUNT(*)",
    "π*r*r and α*β*γ", "3²*4²*5", "长*宽*高", "{a}*{b}*{c}", "f[i](x)", "see [the notes](./a.md)", "vector<std::string>", ">= 5", ">90% pass", ">>> 1 + 1",
  ]) assert.equal(render(text), text);
  assert.equal(render("a[x]\n\n[x]: unknown"), "a[x][x]: unknown");
  assert.equal(render("12\n- 5\n---\n7").includes("- 5"), true);
  assert.equal(render("2020[1]\n\n[1]: https://example.com"), '2020<a href="https://example.com">[1]</a>');
  assert.equal(render(String.raw`1\. a\_b \*c\* \$5 *a*/*b*`), "1. a_b *c* $5 <em>a</em>/<em>b</em>");
});

test("pointers, wildcards and reserved names keep their signs", () => {
  for (const text of [
    "char *a, *b", "char *a, *b; /* two */", "char *a and char* b", "int *p, *q and x*", "size_t *n or y*", "*p = (int*)q", "*p in vector<int*>", "a * b * c",
    "*.go and *.js", "*.go,*.js", '"*.go" and "*.js"', "(*.go) or (*.js)", "*.go, *.*", "*.tar.* files", "*_test.go and test_*", "rm *.o foo.*",
    "src/*/a and lib/*/b", "src/**/*.go and lib/**/*.js", "/** a */ and /** b */", "/*note*/", "Accept: */*", "'*' and '*'", "(.*) and (.*?)",
    "SELECT *, COUNT(*)", "SELECT a.*, b.* FROM t", "import a.*; import b.*;", "__init__.py and __main__.py", "__FILE__ and __LINE__",
  ]) assert.equal(render(text), text);
});

test("emphasis works around and beside such code", () => {
  for (const text of [
    "<b>Use *.go and *.js</b>", "<b>char *a, *b</b>", "<b>char *a</b>", "<i>use char *a here</i>", "char *a, *b are <i>both</i> pointers", "a char <i>is</i> small",
    "double <i>or nothing</i>", "an int <i>must be</i> whole", "<i>.gitignore</i>, <i>.NET Core</i> and <b>.env</b>", "<i>/help</i> and <b>/path/</b>",
    "<i>a</i>/<i>b</i>/<i>c</i>", "<b>a</b>/<b>b</b>/<b>c</b>", "(<i>a</i>), <i>so.</i>, <i>(b)</i>; <i>why?</i>", '<i>"a"</i> and "<i>b</i>"', "<i>...and</i>",
  ]) {
    const want = text.replaceAll("b>", "strong>").replaceAll("i>", "em>");
    assert.equal(render(text.replace(/<\/?b>/g, "**").replace(/<\/?i>/g, "*")), want);
  }
  assert.equal(render("_a_, __Bold__, __two words__"), "<em>a</em>, <strong>Bold</strong>, <strong>two words</strong>");
});

test("a regular expression is no formula, where it has a sign that no formula has", () => {
  for (const text of String.raw`\(cat|dog\) \(foo\|bar\) s/\(a\|b\)/x/ '\(ab\)\1' ^\(a|b\)$ \(.*\)-\(.*\) \([0-9]*\) \(\d{3}\) \[\d+\] \[(.*?)\]`.split(" ")) {
    assert.equal(render(text), text);
    assert.equal(render(`Try ${text} on \\(x\\).`), `Try ${text} on ⟨x⟩.`);
  }
  for (const tex of String.raw`a|b a\|b P(rain|cloud) |x| [0,1] [a-b] (a|b)^* A.*B \delta\sin\wedge \substack{c\\d\\1}`.split(" ")) assert.equal(render(`\\(${tex}\\)`), `⟨${tex}⟩`);
  assert.equal(render(String.raw`s/\(\sqrt{n}\)`), String.raw`s/⟨\sqrt{n}⟩`);
});

test("bold needs no space beside its punctuation", () => {
  assert.equal(render("**重点：**内容是**“甲”**和**Note:**x").split("<strong>").length, 4);
  assert.equal(render("**a**: **b** (**c.**) and ***d.***"), "<strong>a</strong>: <strong>b</strong> (<strong>c.</strong>) and <em><strong>d.</strong></em>");
});

test("a table loses no cell", () => {
  assert.match(render("a | b\n-|-\n$|x|$ | `p || q`"), /<td>⟨\|x\|⟩<\/td><td><code>p \|\| q<\/code>/);
  assert.match(render("a | b\n-|-\n$5 | $10"), /<td>\$5<\/td><td>\$10</);
  assert.match(render("a | b\n-|-\n1 | 2 | third"), /third/);
});
