// Making elements, asking the server, and telling the user.

export const $ = (id) => document.getElementById(id);

// Anything from a user or a file goes in through `append`, so it stays text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function table(header, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, line("th", header), ...rows.map((cells) => line("td", cells)));
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const signed = (number, digits = 0) => `${number > 0 ? "+" : ""}${number.toFixed(digits)}`;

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

// About the board as it is now. The next hover or move replaces it.
export function say(...parts) {
  $("message").replaceChildren(...parts);
}

// This stays until it is closed, or another takes its place.
export function notify(text, isError = false) {
  $("notice-text").textContent = text;
  $("notice").classList.toggle("error", isError);
  $("notice").hidden = !text;
}

export const report = (error) => notify(error.message, true);

export function clearError() {
  if ($("notice").classList.contains("error")) notify("");
}
