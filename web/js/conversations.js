// Saved conversations.
import { notify } from "./notices.js";
import { forgetPrompts } from "./prompts.js";
import { newId, Store } from "./store.js";

/** @param {unknown} value @param {string} type */
const absentOr = (value, type) => value == null || typeof value === type;

/** @param {Message} m */
const isMessage = (m) =>
  ["user", "assistant"].includes(m.role) && typeof m.content === "string" && absentOr(m.rate, "number") && absentOr(m.tokens, "number") &&
  [m.reasoning, m.model, m.fidelity].every((text) => absentOr(text, "string")) && (m.notices ?? []).every((text) => typeof text === "string");

/** @type {Store<Conversation>} */
export const conversations = new Store("chat", (c) =>
  [c.id, c.revision, c.title].every((text) => typeof text === "string") && typeof c.time === "number" && c.messages.every(isMessage) &&
  absentOr(c.leftOut, "number"));

/** @returns {Conversation} */
export const newConversation = () => ({ id: newId(), revision: "", time: 0, title: "", messages: [] });

export const newestFirst = () => conversations.all().sort((a, b) => b.time - a.time);

/** Deletes it here, and its prompts on the server. @param {string} id */
export function erase(id) {
  conversations.remove(id);
  forgetPrompts(id);
}

/** If another tab has changed the conversation meanwhile, this one becomes a copy. @param {Conversation} conversation */
export function save(conversation) {
  const stored = conversations.get(conversation.id);
  if (stored && stored.revision !== conversation.revision) {
    forgetPrompts(conversation.id); // or deleting the copy would leave those that were sent under this id
    Object.assign(conversation, { id: newId(), title: `${conversation.title} (copy)` });
    notify("conflict", "Another tab changed this conversation too. Both versions are kept.");
  }
  if (!conversation.messages.length) return erase(conversation.id);
  conversation.title ||= [...conversation.messages[0].content.slice(0, 200).replace(/\s+/g, " ")].slice(0, 80).join("");
  conversations.put(conversation.id, Object.assign(conversation, { revision: newId(), time: Date.now() }));
}
