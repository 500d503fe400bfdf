import { $, ask, notify, report } from "./dom.js";
import { startPlaying } from "./play.js";
import { startReplay } from "./replay.js";

$("pace").value = localStorage.getItem("pace") ?? "1";
$("pace").onchange = () => localStorage.setItem("pace", $("pace").value);
$("notice-close").onclick = () => notify("");
$("leave").onclick = () => location.assign(location.pathname);
onhashchange = () => location.reload();

function enter(mode) {
  for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== mode;
}

// An address that ends in #move=N shows the review after so many moves. In `potion play` it needs a finished game.
try {
  const { mode } = await ask("mode");
  const move = location.hash.match(/^#move=(\d+)$/)?.[1];
  if (mode === "replay" || (move && (await ask("state")).over)) {
    enter("replay");
    $("leave").hidden = mode !== "play";
    await startReplay(Number(move ?? 0));
  } else {
    history.replaceState(null, "", location.pathname);
    enter("play");
    startPlaying();
  }
} catch (error) {
  report(error);
}
