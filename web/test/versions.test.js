import assert from "node:assert/strict";
import test from "node:test";
import { search } from "../js/search.js";
import { append, lastShown, parentOf, pathTo, renumbered, reveal, thread, union } from "../js/versions.js";

const words = (messages, indexes) => indexes.map((index) => messages[index].content).join(" ");
const shown = (messages) => words(messages, thread(messages).map(({ index }) => index));
const everyPath = (messages) => new Set(messages.map((_, index) => words(messages, pathTo(messages, index))));

/** Adds versions and steps between them at random, from a seed. */
function grow(messages, seed) {
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  for (let step = 0; step < 30; step++) {
    const { length } = messages;
    const on = thread(messages);
    const parent = on.length && random(2) ? parentOf(messages, on[random(on.length)].index) : lastShown(messages);
    assert.equal(append(messages, parent, { role: "user", content: `${seed}` }), length);
    assert.equal(lastShown(messages), length);
    const any = random(messages.length);
    reveal(messages, any);
    assert.ok(shown(messages).startsWith(words(messages, pathTo(messages, any))));
  }
  return messages;
}

test("a union has every version of both, shows what was shown, and adds nothing a second time", () => {
  for (let seed = 1; seed <= 50; seed++) {
    const shared = grow([], seed);
    const [mine, theirs] = [1000, 2000].map((offset) => grow(structuredClone(shared), seed + offset));
    const all = union(mine, theirs);
    assert.deepEqual(all.slice(0, mine.length), mine);
    assert.deepEqual(everyPath(all), new Set([...everyPath(mine), ...everyPath(theirs)]));
    assert.ok(shown(all).startsWith(shown(mine)));
    assert.equal(union(all, theirs).length, all.length);
  }
});

test("a correction stays on its question through a union, or joins the text", () => {
  for (let seed = 1; seed <= 50; seed++) {
    const shared = grow([], seed);
    const [mine, theirs] = [1000, 2000].map((offset) => grow(structuredClone(shared), seed + offset));
    const draft = { text: "", edits: { ...theirs.map(({ content }) => content) } };
    const all = union(mine, theirs);
    const { text, edits } = renumbered(draft, all, theirs);
    assert.deepEqual([text, Object.keys(edits).length], ["", theirs.length]);
    for (const [index, correction] of Object.entries(edits)) assert.equal(all[index].content, correction);
  }
  const [mine, theirs] = ["here", "there"].map((last) => ["q", last].map((content) => ({ role: "user", content })));
  const draft = { text: "typed", edits: { 0: "Q", 1: "There" } };
  assert.deepEqual(renumbered(draft, mine, theirs), { text: "typed\n\nThere", edits: { 0: "Q" } });
  assert.deepEqual(renumbered(draft, mine, []), { text: "typed\n\nQ\n\nThere", edits: {} });
});

test("versions with the same words stay apart", () => {
  const messages = [{ content: "q" }, { content: "a" }, { content: "q", parent: -1 }, { content: "b" }].map((message) => ({ role: "user", ...message }));
  const draft = { text: "", edits: { 0: "first", 2: "second" } };
  assert.deepEqual(union(messages, messages), messages);
  assert.deepEqual(renumbered(draft, messages, messages), draft);
});

test("stepping back to a version finds what was shown after it", () => {
  const messages = ["q", "a"].map((content) => ({ content }));
  append(messages, 0, { content: "b" });
  reveal(messages, 1);
  append(messages, -1, { content: "Q" });
  reveal(messages, 0);
  assert.equal(shown(messages), "q a");
});

test("a search needs every word, in any case, accent or version", () => {
  const conversation = { title: "Trip", messages: [{ content: "Where to?" }, { content: "Try the old Café Noir. 我们去北京吧", hidden: true }] };
  assert.deepEqual(search(conversation, "", " NOIR cafe"), { index: 1, excerpt: "…Café Noir. 我们去北京吧" });
  assert.deepEqual(search(conversation, "", "北京"), { index: 1, excerpt: "…去北京吧" });
  assert.deepEqual(search(conversation, "by train", "trip train"), {});
  for (const query of ["cafe blanc", ".*", "("]) assert.equal(search(conversation, "", query), undefined);
});
