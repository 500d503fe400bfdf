// Playing: sending moves, pacing the agents, and showing hints.

import { draw, explode, pause } from "./board.js";
import { focusNext, offer } from "./choosing.js";
import { drawAdvice, drawLine, isWalking, stopWalking, walk } from "./coach.js";
import { $, clearPassing, element, keepingFocus, notify, percent, report, say, signed } from "./dom.js";
import { BOARD, commit, moveFocus, once, onShortcuts } from "./input.js";
import { Outage, addressOf, ask, shown } from "./server.js";
import { openSetup } from "./setup.js";
import { drawLog, sentence } from "./story.js";

const narrow = matchMedia("(max-width: 860px)");

let state; // what is drawn
let latest; // the same, or what this page's last request led to while that is being animated
let sending = Promise.resolve(); // requests go one at a time, each from where the last one led
let epoch = 0; // counts the user's commands, so that a newer one cuts an animation short
let focused = null; // the piece that the keyboard was last on, unless it has left the board
let hintedSeat = null; // a hint follows its player to the end of the turn
let line = null; // the hinted line that is on the board

const isBusy = () => document.body.ariaBusy === "true";
const redraw = () => show({ ...state, rolls: {} });

// With room for all the desks, a person's stays in front while the agents move.
function frontSeat() {
  const isPerson = (seat) => state.setup.seats[seat] === "human";
  if (isPerson(state.seat) || (narrow.matches && !state.over)) return state.seat;
  const last = state.log.findLast(({ seat }) => isPerson(seat))?.seat ?? state.setup.seats.indexOf("human");
  return last < 0 ? state.seat : last;
}

function usualMessage() {
  const turn = state.story.at(-1);
  if (line) return [`${line.gamble ? "A gamble" : "Hint"}, to win ${percent(line.win_chance)}: `, ...sentence(state, line.steps[0].words), "."];
  if (state.instruction) return [state.instruction];
  if (state.over) return [state.ending];
  return turn ? [`${state.names[turn.seat]} `, ...sentence(state, turn.steps.at(-1).words), "."] : [];
}

function showHint(lines, chosen = lines[0]) {
  line = chosen ?? null;
  // A marble that is numbered for Little Help or a potion would be taken for the regular pick.
  drawLine(line, (step, index) => (index ? step.numbered.slice(0, 1) : line.first));
  say(...usualMessage());
  $("coach").hidden = $("step-through").hidden = !line;
  $("hint").ariaPressed = String(hintedSeat !== null);
  if (!line) return;
  const tabs = lines.map((each, rank) => {
    const onclick = () => {
      if (isWalking()) redraw();
      showHint(lines, each);
    };
    const label = `${["Best", "2nd", "3rd"][rank]}: ${percent(each.win_chance)}, ${signed(each.margin, 1)}`;
    const title = "Chance of winning, and margin in points";
    return element("button", { id: `line-${rank}`, ariaPressed: String(each === line), title, onclick }, label);
  });
  keepingFocus(() => drawAdvice(state, [element("div", { className: "tabs" }, ...tabs)], line));
  $("step-through").onclick = (event) => {
    if (isBusy()) return;
    commit(event);
    walk(state, line, "Hint", () => {
      redraw();
      showHint(lines, chosen);
    });
  };
}

async function fetchHint() {
  const asked = state;
  const answer = await ask("hint", shown(asked));
  if (asked.log !== latest.log) return; // the user has played on meanwhile
  if (answer.behind) follow(answer);
  else if (hintedSeat !== null) showHint(answer.lines);
}

function show(next) {
  if (next.seat !== hintedSeat || next.over) hintedSeat = null;
  if (next.warning && next.warning !== state?.warning) notify(next.warning, { isError: true });
  if (next.game !== state?.game) history.replaceState(null, "", addressOf(next.game));
  const active = document.activeElement;
  if (active !== document.body) focused = active.matches(`${BOARD} :focus-visible`) ? active.dataset.name : null;
  state = latest = next;
  stopWalking();
  draw(state, frontSeat());
  offer(state, move, usualMessage);
  showHint([]);
  drawLog(state);
  [$("undo").disabled, $("redo").disabled] = [!state.can_undo, !state.can_redo];
  $("hint").disabled = !state.choices.length;
  $("review").hidden = !state.over;
  if (focused) focusNext(state, focused);
}

function send(route, more = {}) {
  sending = sending.catch(() => {}).then(async () => {
    const answer = await ask(route, { ...shown(latest), ...more });
    return answer.behind ? answer : (latest = answer);
  });
  return sending;
}

// Nobody is there to click again for an agent, so this waits for the server to come back.
async function agentsMove(isWanted) {
  for (let failed = false; isWanted(); failed = true) {
    try {
      const next = await send("move");
      if (failed) clearPassing();
      return { ...next, behind: false };
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      report(new Error(`${error.message} Trying again...`));
      await new Promise((done) => setTimeout(done, 1000));
    }
  }
}

// Show the answer to a command, then the agents' moves one by one.
async function follow(request) {
  const mine = ++epoch;
  const isWanted = () => mine === epoch;
  document.body.ariaBusy = "true";
  try {
    let next = await request;
    if (state) clearPassing();
    if (next.behind) notify("This page had fallen behind, so nothing was done. It now shows the game as it stands.", { passing: true });
    for (; isWanted(); next = await agentsMove(isWanted)) {
      await explode(next);
      if (!isWanted()) return;
      show(next);
      if (!state.agent_to_move) break;
      await pause(700);
    }
    if (isWanted() && hintedSeat !== null) await fetchHint();
  } catch (error) {
    if (!isWanted()) return;
    show({ ...latest, rolls: {} });
    report(error, state.agent_to_move && { label: "Try again", run: () => follow({ ...state, blasts: [] }) });
  }
  if (isWanted()) document.body.ariaBusy = "false";
}

function move(choice) {
  if (isBusy() || isWalking()) return;
  $("undo").disabled = false; // already during the explosion
  follow(send("move", { move: choice.name }));
}

async function toggleHint() {
  if (isWalking()) redraw();
  hintedSeat = hintedSeat === null ? state.seat : null;
  showHint([]);
  if (hintedSeat === null || isBusy()) return;
  say("The champion is thinking...");
  await fetchHint().catch((error) => {
    hintedSeat = null;
    showHint([]);
    report(error);
  });
}

async function save() {
  const { path } = await ask("save", shown(latest));
  notify(`Saved as ${path}`);
}

async function startNew(setup) {
  const first = await (sending = sending.catch(() => {}).then(() => ask("new", setup)));
  [hintedSeat, latest] = [null, first];
  notify("");
  follow(first);
}

async function offerLastGame({ game, played }) {
  const [last] = played ? [] : await ask(`others?game=${game}`).catch(() => []);
  if (!last?.can_go_on) return;
  const action = { label: "Go on with it", run: () => location.assign(addressOf(last.game)) };
  notify(`Your last game is unfinished. ${last.title}.`, { action, passing: true });
}

export async function startPlaying(first) {
  $("hint").onclick = toggleHint;
  $("save").onclick = once(() => save().catch(report));
  $("undo").onclick = once(() => follow(send("undo")));
  $("redo").onclick = once(() => follow(send("redo")));
  $("new").onclick = () => openSetup(state, startNew);
  $("review").onclick = () => location.assign(addressOf(state.game, 0));
  narrow.onchange = () => isBusy() || follow({ ...state, blasts: [], rolls: {}, behind: false });
  onShortcuts({ h: "hint", u: "undo", r: "redo" }, moveFocus);
  await offerLastGame(first);
  follow(first);
}
