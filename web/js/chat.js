// The chat: its transcript, its composer and the list of conversations.
import { countTokens, streamAnswer } from "./answer.js";
import { Refusal } from "./api.js";
import { contextFull } from "./context.js";
import { conversations, erase, newConversation, newestFirst, save } from "./conversations.js";
import { byId, confirmDeletion, fill, h, refill, setText, throttled } from "./dom.js";
import { explain, sentence } from "./format.js";
import { answerView, leftOutLine, questionElement } from "./message.js";
import { notify, withdraw } from "./notices.js";
import { on, setAnswering, status, watch } from "./server.js";
import { firstToRead, laterTurns } from "./turns.js";

const prompt = byId("prompt", "textarea");
const transcript = byId("transcript");
const hasKeyboard = matchMedia("(pointer: fine)");

let open = conversations.get(history.state?.conversation ?? "") ?? newestFirst()[0] ?? newConversation();
/** The answer being written. It goes on while another conversation is open.
 * @type {{conversation: Conversation, begun: () => boolean, view: ReturnType<typeof answerView>, stop: AbortController} | null} */
let writing = null;

function showControls() {
  const { model, loading } = status;
  byId("send", "button").disabled = !model;
  byId("send").hidden = Boolean(writing);
  byId("stop").hidden = !writing;
  byId("welcome").hidden = open.messages.length > 0;
  byId("welcome-action").hidden = Boolean(model || loading);
  const idle = "BigMoe keeps a model on the disk, and reads only the experts that each token asks for.";
  setText(byId("welcome-text"), model ? sentence(model.summary) : loading ? `Loading ${loading.name}…` : idle);
  prompt.placeholder = model ? "Ask anything" : loading ? "The model is loading" : "Load a model to chat";
}

function showList() {
  const all = newestFirst();
  byId("no-conversations").hidden = all.length > 0;
  refill(byId("conversations"), ...all.map(({ id, title }) => h("li", { className: id === open.id ? "open" : "" },
    h("button", { id: `open-${id}`, ariaCurrent: String(id === open.id), onclick: () => switchTo(id) }, title),
    h("button", { className: "remove", ariaLabel: `Delete ${title}`, onclick: () => remove(id, title) }, "×"))));
}

function show() {
  const { leftOut = 0 } = open;
  const elements = open.messages.map((message, index) => {
    const last = index === open.messages.length - 1;
    if (message.role === "user") return questionElement(message);
    if (last && writing?.conversation === open) return writing.view.element;
    const view = answerView(message, last ? regenerate : null);
    view.update(null);
    return view.element;
  });
  elements.forEach((element, index) => element.classList.toggle("left-out", index < leftOut));
  fill(byId("messages"), ...elements.slice(0, leftOut), leftOut > 0 && leftOutLine(includeAll), ...elements.slice(leftOut));
  withdraw("limit");
  transcript.scrollTop = transcript.scrollHeight;
  showControls();
  showList();
  rememberOpen();
}

/** So that a reload comes back to it. */
const rememberOpen = () => history.replaceState({ conversation: open.id }, "");

/** Follows the end of the transcript, unless the reader has scrolled away. @param {() => void} change */
function following(change) {
  const atEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 48;
  change();
  if (atEnd) transcript.scrollTop = transcript.scrollHeight;
}

/** @param {string} id may be of none, for a new conversation */
function switchTo(id) {
  open = writing?.conversation.id === id ? writing.conversation : (conversations.get(id) ?? newConversation());
  location.hash = "chat";
  show();
  if (hasKeyboard.matches) setTimeout(() => prompt.focus());
}

/** @param {string} id @param {string} title */
async function remove(id, title) {
  if (writing?.conversation.id === id) return notify("chat", "Stop the answer before deleting its conversation.");
  if (!(await confirmDeletion("Delete this conversation?", title))) return;
  erase(id);
  if (open.id === id) open = newConversation();
  show();
}

/**
 * Answers the messages, without the first few. If it is refused, the conversation is left as it was.
 * @param {Message[]} messages @param {number | undefined} leftOut
 */
async function respond(messages, leftOut) {
  const conversation = open;
  const before = { messages: conversation.messages, title: conversation.title, leftOut: conversation.leftOut };
  /** @type {Message} */
  const answer = { role: "assistant", content: "", model: status.model?.name, fidelity: status.model?.fidelity };
  const begun = () => Boolean(answer.content || answer.reasoning);
  const turn = { conversation, begun, view: answerView(answer, regenerate), stop: new AbortController() };
  /** @type {import("./message.js").Waiting} */
  let waiting = { label: "Waiting for the model" };
  const draw = throttled(() => writing === turn && following(() => turn.view.update(waiting)));
  const keep = throttled(() => writing === turn && save(conversation), 2000);
  const asksAnew = messages.length > before.messages.length;
  let undone = false;
  let full;

  writing = turn;
  Object.assign(conversation, { messages: [...messages, answer], leftOut });
  if (asksAnew) save(conversation); // an answer that is being replaced stays stored until there is a new one
  withdraw("chat");
  setAnswering(true);
  turn.view.update(waiting);
  show();
  try {
    const tokens = await streamAnswer(conversation.id, messages.slice(leftOut), answer, turn.stop.signal, (next) => {
      waiting = next;
      draw();
      if (begun()) keep();
    });
    full = answer.finish === "length" && tokens >= (status.model?.context ?? Infinity);
  } catch (error) {
    full = error instanceof Refusal && error.code === "context_length_exceeded";
    answer.finish = turn.stop.signal.aborted ? "stopped" : "error";
    if (answer.finish === "error") answer.notices = [explain(error)];
    // A reload also cuts the connection, and a question put back in the box would be lost with the page.
    undone = !begun() && (answer.finish === "stopped" || error instanceof Refusal || !asksAnew);
  }
  writing = null;
  setAnswering(false);

  if (undone) Object.assign(conversation, before);
  if (undone && answer.notices && !full) notify("chat", answer.notices[0]);
  save(conversation);
  if (undone && open === conversation) show();
  following(() => turn.view.update(null));
  const stopHadFocus = document.activeElement === byId("stop");
  showControls();
  showList();
  if (stopHadFocus && hasKeyboard.matches) prompt.focus();
  setText(byId("announcement"), undone ? "" : answer.content);
  if (full) offerToLeaveOut(conversation, messages, undone && asksAnew);
  return !undone;
}

/**
 * Says that the context is full and, if it would help, offers to go on without the oldest turns.
 * @param {Conversation} conversation @param {Message[]} messages those that were to be answered
 * @param {boolean} unsent the last of them is back in the box
 */
async function offerToLeaveOut(conversation, messages, unsent) {
  const { model } = status;
  if (!model) return;
  const { revision, leftOut = 0 } = conversation;
  const unchanged = () => open.id === conversation.id && open.revision === revision && !writing;
  const fitsAlone = (await countTokens(messages.slice(-1)).catch(() => 0)) < model.context;
  if (!fitsAlone) return notify("limit", `The message is too long by itself; shorten it. ${contextFull(model)}`);
  if (!unchanged()) return;
  const button = h("button", { id: "leave-out" }, unsent ? "Send without the oldest turns" : "Answer again without the oldest turns");
  button.onclick = async () => {
    button.disabled = true;
    try {
      const first = await firstToRead(messages, leftOut, model.context, countTokens);
      if (unchanged()) await (unsent ? send(first) : respond(messages, first));
    } catch (error) {
      notify("chat", explain(error));
    }
    button.disabled = false;
  };
  notify("limit", `This conversation is full. ${contextFull(model)}`, laterTurns(messages, leftOut).length ? button : undefined);
}

function includeAll() {
  if (writing?.conversation === open) return;
  delete open.leftOut;
  save(open);
  show();
}

function regenerate() {
  if (!writing) respond(open.messages.slice(0, -1), open.leftOut);
}

/** @param {string} text */
function setPrompt(text) {
  prompt.value = text;
  fitPrompt();
}

function fitPrompt() {
  prompt.style.height = "";
  if (prompt.value) prompt.style.height = `${prompt.scrollHeight}px`;
}

async function send(leftOut = open.leftOut) {
  const content = prompt.value.trim();
  if (!content || writing || !status.model) return;
  setPrompt("");
  if (!(await respond([...open.messages, { role: "user", content }], leftOut))) setPrompt(`${content}\n${prompt.value}`.trim());
}

export function startChat() {
  byId("composer").onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  prompt.oninput = fitPrompt;
  prompt.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    send();
  };
  byId("stop").onclick = () => writing?.stop.abort();
  byId("chat").onkeydown = (event) => void (event.key === "Escape" && !event.isComposing && writing?.stop.abort());
  byId("new-chat").onclick = () => switchTo("");
  addEventListener("hashchange", () => {
    rememberOpen();
    transcript.scrollTop = transcript.scrollHeight; // it could not scroll while it was hidden
  });
  addEventListener("pagehide", () => writing?.begun() && save(writing.conversation));
  conversations.watch((id) => {
    if (id !== open.id || writing?.conversation === open) return showList();
    open = conversations.get(id) ?? newConversation();
    show();
  });
  watch(showControls);
  on("status", ({ status: state }) => state !== "ok" && withdraw("limit")); // the next model has a limit of its own
  show();
}
