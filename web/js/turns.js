// Choosing the oldest turns to leave out of a conversation that has outgrown the context.

/** The places after `from` at which a turn begins. @param {Message[]} messages @param {number} from */
export const laterTurns = (messages, from) => messages.flatMap(({ role }, index) => (index > from && role === "user" ? [index] : []));

/**
 * Returns the index of the first message to read. It keeps as many whole turns as fill half the context, or half
 * of what was read if that is less, so that the limit is not met again at once. The last turn is always kept.
 * @param {Message[]} messages @param {number} from the first that was read so far @param {number} context
 * @param {(messages: Message[]) => Promise<number>} countTokens
 */
export async function firstToRead(messages, from, context, countTokens) {
  const goal = Math.min(context, await countTokens(messages.slice(from))) / 2;
  const starts = laterTurns(messages, from);
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((await countTokens(messages.slice(starts[middle]))) <= goal) high = middle;
    else low = middle + 1;
  }
  return starts[low] ?? from;
}
