// Every text goes into the page through h, as a text node. Nothing is ever parsed as HTML.
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(child => child || child === 0));
  return element;
}

export const byId = id => document.getElementById(id);

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const shorten = (text, longest) => text.length > longest ? `${text.slice(0, longest)}… (${count(text.length, "character")})` : text;

export async function api(method, path, body) {
  const response = await fetch("api/" + path, { method, body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) {
    throw Object.assign(new Error(answer.error), { status: response.status });
  }
  return answer;
}

// find is a GET that gives null for what is not there.
export async function find(path, parameters) {
  try {
    return await api("GET", `${path}?${new URLSearchParams(parameters)}`);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

// attempt does what the user has asked for, shows why it failed, and has the page brought up to date.
export async function attempt(action) {
  byId("problem").hidden = true;
  try {
    await action();
  } catch (error) {
    Object.assign(byId("problem"), { hidden: false, textContent: error.message });
  }
  dispatchEvent(new Event("acted"));
}

const drawn = new WeakMap();

// draw keeps each child whose item is unchanged, so that a click, the focus and a selection survive an update.
export function draw(parent, items, make) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map(items.map(item => {
    const key = JSON.stringify(item);
    return [key, before.get(key) ?? make(item)];
  }));
  drawn.set(parent, after);
  for (const [key, child] of before) {
    if (!after.has(key)) child.remove();
  }
  let next = parent.firstChild;
  for (const child of after.values()) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}
