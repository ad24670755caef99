// Requests to the server.
import { askForKey, currentKey } from "./key.js";

/** An error that the server stated, as opposed to a lost connection. */
export class Refusal extends Error {
  /** @param {{message: string, code?: string}} error */
  constructor({ message, code }) {
    super(message);
    this.code = code;
  }
}

/**
 * Sends a GET, or a POST if there is a body, and asks for the key until one is accepted.
 * @param {string} path @param {object} [body] @param {AbortSignal} [signal] @param {Record<string, string>} [extraHeaders]
 */
export async function request(path, body, signal, extraHeaders) {
  for (;;) {
    const key = currentKey();
    const headers = { ...extraHeaders, "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
    const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal }).catch((cause) => {
      throw new Error("the server cannot be reached; is it still running?", { cause });
    });
    if (response.ok) return response;
    const refusal = await response.json().catch(() => null);
    if (response.status !== 401) throw new Refusal(refusal?.error ?? { message: `the server answered ${response.status}` });
    if (key === currentKey()) await askForKey();
  }
}

/** Reads server-sent events. EventSource could send neither a key nor a body. @param {Response} response */
export async function* events(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { done, value } = await reader.read();
    if (done) return;
    const frames = (rest + value).split("\n\n");
    rest = frames.pop() ?? "";
    for (const frame of frames) {
      const field = (/** @type {string} */ name) => frame.split("\n").find((line) => line.startsWith(name))?.slice(name.length);
      const data = field("data: ");
      if (data && data !== "[DONE]") yield { name: field("event: ") ?? "", data: JSON.parse(data) };
    }
  }
}
