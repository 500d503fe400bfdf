import { $, ask, say } from "./board.js";
import { startPlaying } from "./play.js";
import { startReplay } from "./replay.js";

$("pace").value = localStorage.getItem("pace") ?? "1";
$("pace").onchange = () => localStorage.setItem("pace", $("pace").value);

try {
  const state = await ask("state");
  for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== state.mode;
  (state.mode === "play" ? startPlaying : startReplay)(state);
} catch (error) {
  say(error.message, true);
}
