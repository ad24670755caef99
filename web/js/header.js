// The header: which model answers, and whether its answers are exact.
import { byId, fidelityBadge, fill, setText } from "./dom.js";
import { percent, sentence } from "./format.js";
import { notify, withdraw } from "./notices.js";
import { status, watch } from "./server.js";

export function startHeader() {
  let failed = "";
  watch(() => {
    const { model, loading, failure } = status;
    const progress = loading?.total ? ` ${percent(loading.done / loading.total)}` : "";
    setText(byId("model-name"), loading ? `Loading ${loading.name}…${progress}` : (model?.name ?? "No model loaded"));
    const badge = byId("fidelity");
    if (badge.textContent !== (model?.fidelity ?? "")) fill(badge, model && fidelityBadge(model.fidelity));
    if (!failure) withdraw("load");
    else if (failure !== failed) notify("load", `The model was not loaded. ${sentence(failure)}`);
    failed = failure;
  });
}
