// One message on the page.
import { copyButton, fidelityBadge, fill, h, setText } from "./dom.js";
import { count, decimal, sentence } from "./format.js";
import { markdownIn } from "./markdown.js";

const endings = { stop: "", length: "Cut off at the length limit", stopped: "Stopped", error: "Failed" };

/** @typedef {{label: string, done?: number, total?: number}} Waiting what precedes an answer's first word */

/** @param {Message} message */
export const questionElement = (message) => h("article", { className: "question", ariaLabel: "You" }, message.content);

/** The line between the turns that are left out and those that are read. @param {() => void} onclick takes them back */
export const leftOutLine = (onclick) =>
  h("div", { id: "left-out" }, h("span", {}, "The model no longer reads the turns above."), h("button", { className: "quiet", onclick }, "Include them again"));

/** @param {Message} message is read again at each update @param {(() => void) | null} regenerate */
export function answerView(message, regenerate) {
  const [thoughts, text] = [h("div", { className: "prose" }), h("div", { className: "prose" })];
  const [showThoughts, showText] = [markdownIn(thoughts), markdownIn(text)];
  const summary = h("summary");
  const reasoning = h("details", { ontoggle: () => showThoughts(message.reasoning ?? "") }, summary, thoughts);
  const [label, bar] = [h("span"), h("progress", { ariaLabel: "Prompt read" })];
  const progress = h("div", { className: "waiting" }, label, bar);
  const footer = h("footer");
  const element = h("article", { className: "answer", ariaLabel: "Answer" }, progress, reasoning, text, footer);

  /** @param {Waiting | null} writing is null once the answer has ended */
  function update(writing) {
    element.ariaBusy = String(Boolean(writing));
    progress.hidden = !writing || Boolean(message.content || message.reasoning);
    setText(label, writing?.label ?? "");
    if (writing?.total) Object.assign(bar, { max: writing.total, value: writing.done });
    reasoning.hidden = !message.reasoning;
    setText(summary, writing && !message.content ? "Thinking…" : "Reasoning");
    if (reasoning.open) showThoughts(message.reasoning ?? "");
    showText(message.content);

    const lossy = message.fidelity && message.fidelity !== "lossless" && fidelityBadge(message.fidelity);
    if (writing) return void (footer.childElementCount || fill(footer, lossy));
    const facts = [
      message.finish ? endings[message.finish] : "Unfinished",
      message.model,
      message.tokens && `${count(message.tokens)} tokens`,
      message.rate && `${decimal(message.rate)} tok/s`,
    ];
    fill(
      footer,
      ...(message.notices ?? []).map((notice) => h("p", { className: "caveat" }, sentence(notice))),
      lossy,
      h("span", { className: "facts" }, facts.filter(Boolean).join(" · ")),
      h("span", { className: "actions" }, copyButton(() => message.content),
        regenerate && h("button", { id: "regenerate", className: "quiet", onclick: regenerate }, "Regenerate")),
    );
  }
  return { element, update };
}
