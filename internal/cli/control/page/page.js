import { api, attempt, byId, count, draw, h } from "./common.js";
import { refreshNode, refreshTree } from "./tree.js";

const pause = 400; // milliseconds between updates
const shownRows = 100;
const shownCalls = 200;

const button = (label, method, path) => h("button", { onclick: () => attempt(() => api(method, path)) }, label);
const buttons = (prefix, actions) => actions.map(action => button(action.replace("partition-", "cut ").replace("-", " "), "POST", prefix + action));
const cell = (className, ...children) => h("td", { className }, ...children);

function showServer(status) {
  const isEnsemble = status.members.length > 1;
  byId("summary").textContent = [status.servers, count(status.nodes, "node"), count(status.sessions.length, "session")].join(" · ");
  const { throttled, commitTime } = status.overload ?? {};
  byId("overloaded").textContent = [throttled && `${Math.round(100 * throttled)}% throttled`, commitTime && `writes take ${commitTime}`].filter(Boolean).join(", ");
  byId("harm").textContent = status.harm ?? "";
  byId("harm").hidden = !status.harm;
  const actions = ["stop", "restart", "restart-empty", "reset", ...isEnsemble ? ["elect", "depose"] : []];
  draw(byId("server"), actions, action => buttons("", [action])[0]);
  draw(byId("members"), status.members, member => {
    const conditions = [!member.running && "stopped", member.frozen ? "frozen" : member.isolated && "isolated", member.lagging && "lagging"].filter(Boolean);
    const role = !isEnsemble ? "running" : member.leader ? "leader" : "follower";
    return h("tr", {},
      cell("mono nowrap", `${member.index}  ${member.address}`),
      cell(conditions.length ? "bad" : "good", [member.running && role, ...conditions].filter(Boolean).join(", ")),
      cell("buttons", buttons(`members/${member.index}/`, ["stop", "restart", "freeze", ...isEnsemble ? ["isolate", "heal", "lag", "catch-up"] : ["heal"]])));
  });
}

function showSessions(status) {
  const cuts = new Map(status.partitions.map(partition => [partition.session, partition.cut]));
  const live = new Set(status.sessions.map(session => session.id));
  const ended = status.partitions.filter(({ session }) => session !== "new" && !live.has(session)).map(({ session }) => ({ id: session, ended: true }));
  const wanted = [...status.sessions, ...ended].filter(session => session.id.includes(byId("find").elements.id.value.trim()));
  const rows = [{ id: "all", cut: cuts.get("new") }, ...wanted.slice(0, shownRows).map(session => ({ ...session, cut: cuts.get(session.id) }))];
  if (wanted.length > shownRows) rows.push({ more: wanted.length - shownRows });
  draw(byId("sessions"), rows, sessionRow);
}

function sessionRow(session) {
  if (session.more) return h("tr", {}, h("td", { className: "dim", colSpan: 3 }, `and ${session.more} more; find one by its id`));
  let state = session.connected ? `member ${session.member}, timeout ${session.timeoutMs / 1000}\u00a0s` : "disconnected";
  if (session.ended) state = "expired";
  if (session.id === "all") state = "";
  const cut = session.cut && (session.cut === "both" ? "partitioned" : `${session.cut} cut`);
  const actions = session.ended ? ["heal"] : ["expire", "disconnect", "partition", "partition-requests", "partition-replies", "heal"];
  return h("tr", {},
    cell("mono", session.id),
    cell(session.connected && !cut ? "good" : "bad", [state, cut].filter(Boolean).join(", ")),
    cell("buttons nowrap", buttons(`sessions/${session.id}/`, actions)));
}

function showFaults(faults) {
  draw(byId("faults"), faults.slice(-shownRows).reverse(), fault => h("tr", {},
    cell("mono", [fault.effect, fault.error, fault.delay, fault.op, fault.path, fault.session, fault.skip && `after ${fault.skip}`].filter(Boolean).join(" ")),
    cell(fault.fired ? "bad" : "dim", fault.fired ? `fired on ${fault.hit.request}` : "waiting"),
    cell("buttons nowrap", fault.effect === "hold" && button("release", "POST", `faults/${fault.id}/release`), button("remove", "DELETE", `faults/${fault.id}`))));
}

function showCalls(calls) {
  draw(byId("calls"), calls.reverse(), call => h("tr", { className: call.fault ? "fault" : "" },
    cell("dim nowrap", new Date(call.time).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 })),
    cell("dim", call.session),
    cell(call.error ? "wide bad" : "wide", call.text, call.fault && h("b", { className: "bad" }, ` ← ${call.fault}`))));
}

const inject = byId("inject");

inject.elements.effect.onchange = () => {
  for (const name of ["error", "delay"]) {
    inject.elements[name].hidden = inject.elements[name].disabled = inject.elements.effect.value !== name;
  }
};

inject.onsubmit = event => {
  event.preventDefault();
  const fault = Object.fromEntries(new FormData(inject));
  attempt(() => api("POST", "faults", { ...fault, skip: Number(fault.skip) }));
};

byId("overload").onsubmit = event => {
  event.preventDefault();
  const { throttled, commitTime } = Object.fromEntries(new FormData(event.target));
  attempt(() => api("POST", "overload", { throttled: throttled / 100, commitTime }));
};

byId("find").onsubmit = event => event.preventDefault();

let revision = null; // of the tree that is shown
let acted = false;
let wake = () => {};

addEventListener("acted", () => {
  acted = true;
  wake();
});

async function update() {
  if (acted) revision = null;
  acted = false;
  const [status, faults, calls] = await Promise.all([api("GET", "status"), api("GET", "faults"), api("GET", `calls?limit=${shownCalls}`)]);
  showServer(status);
  showSessions(status);
  showFaults(faults);
  if (!byId("pause").checked) showCalls(calls);
  await (status.revision === revision ? refreshNode() : refreshTree()); // A watch comes with no revision.
  revision = status.revision;
}

async function keepUpToDate() {
  for (;;) {
    try {
      await update();
      byId("offline").hidden = true;
    } catch (error) {
      console.error(error);
      byId("offline").hidden = false;
      revision = null;
    }
    if (!acted) {
      await new Promise(resolve => setTimeout(wake = resolve, pause));
    }
  }
}

keepUpToDate();
