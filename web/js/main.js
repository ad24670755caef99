// Starts the page, and shows the view that the address names.
import { startChat } from "./chat.js";
import { newestFirst } from "./conversations.js";
import { startHeader } from "./header.js";
import { takeKeyFromAddress } from "./key.js";
import { startLive } from "./live.js";
import { startModels } from "./models.js";
import { startPrompts } from "./prompts.js";
import { startRuns } from "./runs.js";
import { connect, status } from "./server.js";
import { startSettings } from "./settings.js";
import { guardStorage } from "./store.js";

const views = ["chat", "history", "live", "models", "runs", "settings"];

function route() {
  takeKeyFromAddress();
  const view = views.find((name) => location.hash === `#${name}`) ?? "chat";
  document.body.dataset.view = view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#${view}` ? "page" : null;
}

addEventListener("hashchange", route);
route();
guardStorage();
for (const start of [startHeader, startChat, startLive, startModels, startPrompts, startRuns, startSettings]) start();
await connect();
if (!location.hash && !status.model && !status.loading && !newestFirst().length) location.replace("#models");
