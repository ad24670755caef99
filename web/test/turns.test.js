import assert from "node:assert/strict";
import test from "node:test";
import { firstToRead } from "../js/turns.js";

/** Questions and answers in turn, of these lengths. */
const chat = (...lengths) => lengths.map((length, index) => ({ role: index % 2 ? "assistant" : "user", content: "x".repeat(length) }));
const countTokens = async (messages) => messages.reduce((sum, { content }) => sum + content.length, 0);

test("as many whole turns are kept as fill half the context", async () => {
  assert.equal(await firstToRead(chat(...Array(11).fill(10)), 0, 100, countTokens), 6);
  assert.equal(await firstToRead(chat(80, 10, 5, 5, 5), 0, 100, countTokens), 2);
  assert.equal(await firstToRead(chat(5, 5, 5, 90, 5), 0, 100, countTokens), 4);
});

test("an answer that filled the context gets more room, though its prompt was short", async () => {
  assert.equal(await firstToRead(chat(...Array(9).fill(2)), 0, 100, countTokens), 6);
});

test("the last turn stays, and no turn comes back", async () => {
  assert.equal(await firstToRead(chat(10, 10, 90), 0, 100, countTokens), 2);
  assert.equal(await firstToRead(chat(1, 1, 1, 1, 120), 4, 100, countTokens), 4);
});

test("a user's messages in a row are turns of their own", async () => {
  const messages = [...chat(60), ...chat(30, 10, 10)];
  assert.equal(await firstToRead(messages, 0, 100, countTokens), 1);
});
