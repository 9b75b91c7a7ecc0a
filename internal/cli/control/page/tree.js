// The tree reads only the branches that are open, a page of children at a time.
import { attempt, byId, draw, find, h, shorten } from "./common.js";

const pageSize = 100;
const longestName = 200;
const longestData = 100_000;

// The open branches, by path. Each has the first name of its page, after those of the pages before.
const branches = new Map();
let selected = null;

function openBranch(path) {
  if (!branches.has(path)) branches.set(path, { starts: [""], list: h("ul") });
  return branches.get(path);
}

const nameOf = path => path.slice(path.lastIndexOf("/") + 1);
const parentOf = path => path.slice(0, path.lastIndexOf("/")) || "/";

byId("tree").append(openBranch("/").list);

export async function refreshTree() {
  await Promise.all([refreshBranch("/"), refreshNode()]);
}

async function refreshBranch(path) {
  const branch = openBranch(path);
  const from = branch.starts.at(-1);
  const page = await find("children", { path, from, limit: pageSize }) ?? { children: [], total: 0 };
  const items = page.children.map(node => ({ node, open: branches.has(node.path), selected: node.path === selected }));
  const opened = items.filter(item => item.open);
  branch.next = page.next;
  if (from || page.next) items.unshift({ pagerOf: path });
  draw(branch.list, items, item => item.node ? nodeRow(item) : pager(branch));
  branch.showPage?.(page);
  await Promise.all(opened.map(item => refreshBranch(item.node.path)));
}

function nodeRow({ node, open, selected: isSelected }) {
  const toggle = () => open ? branches.delete(node.path) : openBranch(node.path);
  return h("li", {},
    h("div", { className: "row" },
      h("button", { className: "toggle", disabled: !node.children && !open, ariaExpanded: open, ariaLabel: "Children", onclick: () => attempt(toggle) }, open ? "▾" : "▸"),
      h("button", { className: isSelected ? "name selected" : "name", onclick: () => attempt(() => selected = node.path) }, shorten(nameOf(node.path), longestName)),
      node.children > 0 && h("span", { className: "dim" }, `(${node.children.toLocaleString("en")})`),
      node.preview && h("span", {}, node.preview),
      node.kind !== "persistent" && h("span", { className: "good" }, node.owner ? `ephemeral, ${node.owner}` : node.kind)),
    open && openBranch(node.path).list);
}

function pager(branch) {
  const turn = change => () => attempt(change);
  const previous = h("button", { onclick: turn(() => branch.starts.length > 1 && branch.starts.pop()) }, "previous");
  const next = h("button", { onclick: turn(() => branch.next && branch.starts.push(branch.next)) }, "next");
  const from = h("input", { placeholder: "from name", ariaLabel: "First name to show", size: 12, oninput: turn(() => branch.starts = ["", from.value]) });
  const range = h("span", { className: "dim" });
  branch.showPage = page => {
    previous.disabled = !page.before;
    next.disabled = !page.next;
    range.textContent = page.children.length ? `${page.before + 1}–${page.before + page.children.length} of ${page.total}` : `none of ${page.total}`;
  };
  return h("li", { className: "pager" }, previous, " ", next, " ", from, " ", range);
}

export async function refreshNode() {
  const path = selected;
  if (path === null) return;
  const [node, watches] = await Promise.all([find("node", { path }), find("watches", { path })]);
  byId("node").hidden = false;
  draw(byId("node"), [{ path, node, watches }], nodeDetails);
}

function nodeDetails({ path, node, watches }) {
  const title = h("h2", { className: "mono" }, shorten(path, 10 * longestName));
  if (!node) return h("div", {}, title, h("p", { className: "dim" }, "There is no such node."));
  const hex = zxid => "0x" + zxid.toString(16);
  const watchers = watches.slice(0, 10).map(watch => `${watch.session} (${watch.kind})`);
  const facts = {
    kind: node.kind + (node.ttlMs ? `, ${node.ttlMs} ms` : ""),
    owner: node.owner,
    data: node.base64 ? "not text; shown as base64" : node.data === null ? "null" : node.data === "" && "empty",
    acl: node.acl.join(", "),
    versions: `data ${node.version}, children ${node.cversion}, acl ${node.aversion}`,
    created: `${new Date(node.ctime).toLocaleString()}, zxid ${hex(node.czxid)}`,
    modified: `${new Date(node.mtime).toLocaleString()}, zxid ${hex(node.mzxid)}`,
    watches: watches.length > 0 && `${watches.length}: ${watchers.join(", ")}`,
  };
  const data = node.base64 ?? node.data;
  const rows = Object.entries(facts).filter(([, text]) => text)
    .map(([name, text]) => h("tr", {}, h("td", { className: "dim" }, name), h("td", { className: "wide" }, text)));
  return h("div", {}, title, data && h("pre", {}, shorten(data, longestData)), h("table", {}, rows));
}

// goTo opens the branches above path, each at a page that has it.
async function goTo(path) {
  await find("node", { path }); // It refuses a bad path.
  selected = path;
  for (let node = path; node !== "/"; node = parentOf(node)) {
    const first = await find("children", { path: parentOf(node), limit: pageSize });
    const isOnFirstPage = !first?.next || first.children.some(child => child.path === node);
    openBranch(parentOf(node)).starts = isOnFirstPage ? [""] : ["", nameOf(node)];
  }
}

byId("goto").onsubmit = event => {
  event.preventDefault();
  attempt(() => goTo(event.target.elements.path.value.replace(/(.)\/$/, "$1")));
};
