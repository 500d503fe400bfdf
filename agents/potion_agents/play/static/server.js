// Asking the server. The address names the game, so a reload or a restart comes back to it.

// The server could not be reached, or broke down. Unlike a refusal, it is worth trying again.
export class Outage extends Error {}

const [REFUSED, BEHIND] = [400, 409];

// A GET, or with a body a POST. A page that has fallen behind gets the state, marked `behind`.
export async function ask(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, body ? post : {}).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (answer && (response.ok || response.status === BEHIND)) return answer;
  if (response?.status === REFUSED && answer?.error) throw new Error(answer.error);
  throw new Outage("The server does not answer. Is it still running?");
}

// What every request says about the page that makes it.
export const shown = ({ game, log }) => ({ game, moves: log.map(({ move }) => move) });

// With a `move`, it is that of the review after so many moves.
export const addressOf = (game, move) => `#game=${game}${move === undefined ? "" : `&move=${move}`}`;
