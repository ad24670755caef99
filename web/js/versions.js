// A conversation's messages are a tree, stored as a list in the order of their writing.
// Those with the same parent are versions of each other, and all but one of them are hidden.

/** The index of the message that this one follows, or -1. @param {Message[]} messages @param {number} index */
export const parentOf = (messages, index) => messages[index].parent ?? index - 1;

/** @param {Message[]} messages @param {number} parent */
const childrenOf = (messages, parent) => [...messages.keys()].filter((index) => parentOf(messages, index) === parent);

/** The messages that are shown, in order, each with the indexes of all its versions. @param {Message[]} messages */
export function thread(messages) {
  /** @type {number[][]} */
  const children = Array.from({ length: messages.length + 1 }, () => []);
  for (const index of messages.keys()) children[parentOf(messages, index) + 1].push(index);
  const shown = [];
  for (let versions = children[0]; versions.length; ) {
    const index = versions.find((version) => !messages[version].hidden) ?? versions[0];
    shown.push({ index, versions });
    versions = children[index + 1];
  }
  return shown;
}

/** The index of the last message that is shown, or -1. @param {Message[]} messages */
export const lastShown = (messages) => thread(messages).at(-1)?.index ?? -1;

/** The indexes from the first message to this one. @param {Message[]} messages @param {number} index */
export function pathTo(messages, index) {
  const path = [];
  for (let at = index; at >= 0; at = parentOf(messages, at)) path.push(at);
  return path.reverse();
}

/** Shows a message, and the versions that lead to it. @param {Message[]} messages @param {number} index */
export function reveal(messages, index) {
  const chosen = new Map(pathTo(messages, index).map((at) => [parentOf(messages, at), at]));
  messages.forEach((message, at) => {
    const shown = chosen.get(parentOf(messages, at));
    if (shown === at) delete message.hidden;
    else if (shown !== undefined) message.hidden = true;
  });
}

/** Adds a message, shows it, and returns its index. @param {Message[]} messages @param {number} parent @param {Message} message */
export function append(messages, parent, message) {
  for (const version of childrenOf(messages, parent)) messages[version].hidden = true;
  if (parent !== messages.length - 1) message.parent = parent;
  return messages.push(message) - 1;
}

/** The index that each of theirs has in their union with mine. @param {Message[]} mine @param {Message[]} theirs */
function placesIn(mine, theirs) {
  const identity = (/** @type {number} */ parent, /** @type {Message} */ m) => JSON.stringify([parent, m.role, m.content, m.reasoning ?? ""]);
  /** Versions can have the same words, and those are paired in order. @type {Map<string, number[]>} */
  const unpaired = new Map();
  for (let index = mine.length - 1; index >= 0; index--) {
    const key = identity(parentOf(mine, index), mine[index]);
    const alike = unpaired.get(key) ?? [];
    alike.push(index);
    unpaired.set(key, alike);
  }
  /** @type {number[]} */
  const places = [];
  let next = mine.length;
  theirs.forEach((message, index) => places.push(unpaired.get(identity(places[parentOf(theirs, index)] ?? -1, message))?.pop() ?? next++));
  return places;
}

/** All of mine, followed by those of theirs that I lack. What was shown stays shown. @param {Message[]} mine @param {Message[]} theirs */
export function union(mine, theirs) {
  const all = [...mine];
  const followed = new Set(mine.map((_, index) => parentOf(mine, index)));
  const places = placesIn(mine, theirs);
  theirs.forEach((message, index) => {
    const parent = places[parentOf(theirs, index)] ?? -1;
    if (places[index] >= mine.length) all.push({ ...message, parent, ...(followed.has(parent) && { hidden: true }) });
  });
  return all;
}

/**
 * A draft that was typed over their messages, as one over mine. A correction whose question I lack joins the text.
 * @param {Draft} draft @param {Message[]} mine @param {Message[]} theirs @returns {Draft}
 */
export function renumbered(draft, mine, theirs) {
  const places = placesIn(mine, theirs);
  /** @type {Draft} */
  const moved = { ...draft, edits: {} };
  for (const [index, correction] of Object.entries(draft.edits)) {
    const place = places[Number(index)];
    if (mine[place]?.role === "user") moved.edits[place] = correction;
    else moved.text = `${moved.text}\n\n${correction}`.trim();
  }
  return moved;
}
