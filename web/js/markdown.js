// A model's Markdown as elements. Its HTML stays text, its images are not fetched, and its links are to the web or mail only.
import { copyButton, h } from "./dom.js";

const parser = new marked.Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image({ href, text }) {
      const label = `image: ${text || href}`;
      return this.link({ type: "link", raw: "", href, text: label, tokens: [{ type: "text", raw: label, text: label }] });
    },
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

const allowed = {
  ALLOWED_TAGS: "p br hr h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong del a table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["href", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
};

/** @param {import("marked").Token} token */
function block(token) {
  const element = h("div", {}, DOMPurify.sanitize(parser.parser([token]), { ...allowed, RETURN_DOM_FRAGMENT: true }));
  for (const link of element.querySelectorAll("a")) {
    if (link.href) Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
    else link.replaceWith(...link.childNodes);
  }
  for (const wide of element.querySelectorAll("pre, table")) wide.setAttribute("tabindex", "0"); // to scroll it by keyboard
  for (const code of element.querySelectorAll("pre")) {
    const language = token.type === "code" && token.lang?.split(/\s/)[0];
    const figure = h("figure", {}, h("figcaption", {}, h("span", {}, language || "code"), copyButton(() => code.textContent ?? "")));
    code.replaceWith(figure);
    figure.append(code);
  }
  return element;
}

/** Returns a function that shows a growing text in an element. It builds again only the blocks that changed. @param {HTMLElement} element */
export function markdownIn(element) {
  let last = "";
  /** @type {string[]} */
  let shown = [];
  return (/** @type {string} */ text) => {
    if (text === last) return;
    last = text;
    try {
      const all = parser.lexer(text);
      const links = JSON.stringify(all.links); // a definition changes the blocks that refer to it
      const tokens = all.filter(({ type }) => type !== "space" && type !== "def");
      const sources = tokens.map(({ raw }) => raw + links);
      let same = 0;
      while (same < shown.length && shown[same] === sources[same]) same++;
      while (element.children.length > same) element.lastElementChild?.remove();
      for (const token of tokens.slice(same)) element.append(block(token));
      shown = sources;
    } catch {
      element.replaceChildren(h("p", { className: "plain" }, text)); // nested too deeply for the parser
      shown = [];
    }
  };
}
