// Saved conversations, and what was typed for them but not sent.
import { notify } from "./notices.js";
import { forgetPrompts } from "./prompts.js";
import { newId, Store } from "./store.js";
import { renumbered, union } from "./versions.js";

/** @param {unknown} value @param {string} type */
const absentOr = (value, type) => value == null || typeof value === type;

/** @param {unknown} value @param {number} least @param {number} end */
const absentOrWithin = (value, least, end) => value == null || (Number.isInteger(value) && Number(value) >= least && Number(value) < end);

/** @param {Message} m @param {number} index */
const isMessage = (m, index) =>
  ["user", "assistant"].includes(m.role) && typeof m.content === "string" && absentOr(m.rate, "number") && absentOr(m.tokens, "number") &&
  [m.reasoning, m.model, m.fidelity, m.finish].every((text) => absentOr(text, "string")) && (m.notices ?? []).every((text) => typeof text === "string") &&
  absentOrWithin(m.parent, -1, index) && absentOrWithin(m.leftOut, 0, index + 1);

/** @type {Store<Conversation>} */
export const conversations = new Store("chat", {
  version: 2, // 1 had no versions of a message
  valid: (c, id) => c.id === id && [c.revision, c.title].every((text) => typeof text === "string") && Number.isFinite(c.time) && c.messages.every(isMessage),
  merge(mine, theirs) {
    const messages = union(mine.messages, theirs.messages);
    return messages.length === mine.messages.length ? mine : { ...mine, messages, revision: newId(), time: Math.max(mine.time, theirs.time) };
  },
});

/** @type {Store<Draft>} */
export const drafts = new Store("draft", {
  valid: (d, id) => d.id === id && Number.isFinite(d.time) && typeof d.text === "string" && Object.values(d.edits).every((text) => typeof text === "string"),
  // Their unsent corrections join the text, as another tab's messages may be numbered differently.
  merge(mine, { text, edits }) {
    const known = [mine.text, ...Object.values(mine.edits)];
    const more = [text, ...Object.values(edits)].filter((theirs) => !known.some((own) => own.includes(theirs)));
    return more.length ? { ...mine, text: [mine.text, ...more].join("\n\n").trim() } : mine;
  },
});

/** @param {string} id @returns {Draft} */
export const draftOf = (id) => drafts.get(id) ?? { id, time: 0, text: "", edits: {} };

/** @param {string} id @param {Partial<Draft>} change */
export function keepDraft(id, change) {
  const draft = { ...draftOf(id), ...change, time: Date.now() };
  if (draft.text || Object.keys(draft.edits).length) drafts.put(id, draft);
  else drafts.remove(id);
}

/** @param {string} id @param {number} index of a question @param {string | null} text null once it is no longer being edited */
export function keepEdit(id, index, text) {
  const { edits } = draftOf(id);
  if (text === null) delete edits[index];
  else edits[index] = text;
  keepDraft(id, { edits });
}

/** @returns {Conversation} */
export const newConversation = (id = newId()) => ({ id, revision: "", time: 0, title: "", messages: [] });

/** @param {string} text */
const titleFrom = (text) => [...text.trim().slice(0, 200).replace(/\s+/g, " ")].slice(0, 80).join("");

/** All conversations. One that is only a draft so far has no messages. @returns {Conversation[]} */
export function newestFirst() {
  const begun = conversations.all();
  const unsent = drafts.all().filter(({ id, text }) => text.trim() && !conversations.get(id));
  return [...begun, ...unsent.map(({ id, time, text }) => ({ ...newConversation(id), time, title: titleFrom(text) }))].sort((a, b) => b.time - a.time);
}

/** Deletes it here, and its prompts on the server. @param {string} id */
export function erase(id) {
  conversations.remove(id);
  drafts.remove(id);
  forgetPrompts(id);
}

/** An empty title brings back that of the first question. @param {string} id @param {string} title */
export function rename(id, title) {
  const stored = conversations.get(id);
  if (stored) conversations.put(id, { ...stored, title: titleFrom(title) || titleFrom(stored.messages[0].content) });
  conversations.announce(id);
}

/** Stores which versions are shown. That is no change over which two tabs need differ. @param {Conversation} conversation */
export function saveChoice({ id, revision, messages }) {
  const stored = conversations.get(id);
  if (stored?.revision === revision) conversations.put(id, { ...stored, messages });
}

/** If another tab has changed the conversation meanwhile, this one becomes a copy. @param {Conversation} conversation */
export function save(conversation) {
  const stored = conversations.get(conversation.id);
  const conflict = stored && stored.revision !== conversation.revision;
  if (!conversation.messages.length) {
    if (!conflict) erase(conversation.id);
    return;
  }
  conversation.title = stored?.title || conversation.title || titleFrom(conversation.messages[0].content);
  if (conflict) {
    forgetPrompts(conversation.id); // or deleting the copy would leave those that were sent under this id
    const { text, edits } = renumbered(draftOf(conversation.id), conversation.messages, stored.messages);
    Object.assign(conversation, { id: newId(), title: `${conversation.title} (copy)` });
    keepDraft(conversation.id, { text, edits });
    notify("conflict", "Another tab changed this conversation too. Both versions are kept.");
  }
  conversations.put(conversation.id, Object.assign(conversation, { revision: newId(), time: Date.now() }));
}
