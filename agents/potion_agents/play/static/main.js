import { $, notify, report } from "./dom.js";
import { startPlaying } from "./play.js";
import { startReplay } from "./replay.js";
import { ask } from "./server.js";

$("pace").value = localStorage.getItem("pace") ?? "1";
$("pace").onchange = () => localStorage.setItem("pace", $("pace").value);
$("notice-close").onclick = () => notify("");
$("more").onclick = () => ($("coach").hidden ? $("log") : $("coach")).scrollIntoView({ behavior: "smooth" });
onhashchange = () => location.reload();

try {
  const address = new URLSearchParams(location.hash.slice(1));
  const state = await ask(`state?game=${encodeURIComponent(address.get("game") ?? "")}`);
  const mode = state.review || address.has("move") ? "replay" : "play";
  for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== mode;
  await (mode === "play" ? startPlaying(state) : startReplay(state, parseInt(address.get("move")) || 0));
} catch (error) {
  report(error, { label: "Start again", run: () => location.assign(location.pathname) });
}
