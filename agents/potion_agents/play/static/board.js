// Showing what the server sends. The page knows no rules.

export const $ = (id) => document.getElementById(id);

// Anything from a user or a file goes in through `append`, so it stays text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A GET, or with a body a POST. A refusal becomes an Error with the server's words.
export async function ask(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, body ? post : {}).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? response.statusText);
  return answer;
}

export const named = (name) => document.querySelector(`[data-name="${CSS.escape(name)}"]`);
const paced = (milliseconds) => milliseconds * $("pace").value;
export const pause = (milliseconds) => new Promise((done) => setTimeout(done, paced(milliseconds)));
const mayMove = () => paced(1) > 0 && !matchMedia("(prefers-reduced-motion)").matches;

export function say(text, isError = false) {
  $("message").textContent = text;
  $("message").classList.toggle("error", isError);
}

export function highlight(className, names) {
  for (const old of document.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const name of names) named(name)?.classList.add(className);
}

// Burst the marbles that the next state no longer has, one blast after another.
export async function explode({ blasts = [] }) {
  for (const blast of paced(1) ? blasts : []) {
    highlight("taken", blast);
    await pause(250);
    const swell = mayMove() ? 1.5 : 1;
    const burst = [{}, { transform: `scale(${swell})`, opacity: 0 }];
    for (const cell of blast) named(cell)?.animate(burst, { duration: paced(250), fill: "forwards" });
    await pause(250);
  }
}

// `ownSeat` is the desk that a narrow screen shows first.
export function draw(state, ownSeat) {
  // The server draws these, and escapes every name in them.
  $("dispenser").innerHTML = state.dispenser;
  $("supply").innerHTML = state.supply;
  $("desks").replaceChildren(
    ...state.desks.map((innerHTML, seat) => element("section", { innerHTML, className: seat === ownSeat ? "desk own" : "desk" })),
  );
  $("status").textContent = state.status;
  $("potions").replaceChildren(...state.potions.map((text) => element("li", {}, text)));
  for (const [cell, distance] of Object.entries(mayMove() ? (state.rolls ?? {}) : {})) {
    named(cell)?.animate([{ transform: `translateY(${-distance}px)` }, {}], { duration: paced(300), easing: "ease-in" });
  }
}

// A line for each turn. `entry(move, index)` gives the nodes that show a move.
export function drawLog(state, entry) {
  const lines = [];
  state.log.forEach(({ seat, move }, index) => {
    const newTurn = state.log[index - 1]?.seat !== seat;
    if (newTurn) lines.push(element("li", {}, element("b", {}, state.names[seat])));
    lines.at(-1).append(newTurn ? ": " : ", ", ...entry(move, index));
  });
  const log = $("log");
  log.replaceChildren(...lines);
  const current = log.querySelector(".current");
  log.scrollTop = state.mode === "play" ? log.scrollHeight : (current?.offsetTop ?? 0) - 60;
}
