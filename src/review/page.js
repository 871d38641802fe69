// Request text reaches the page only through `append` and `textContent`, so it stays text.

/**
 * @typedef {"benign" | "malicious"} Label
 * @typedef {object} Group
 * @property {string} id
 * @property {string} route
 * @property {string | null} in
 * @property {string} parameter
 * @property {string} kind
 * @property {string} value
 * @property {number} count
 * @property {number} blocked
 * @property {number} disputed
 * @property {boolean} isUnread
 * @property {boolean} isTextbook
 * @property {string} first
 * @property {string} last
 * @property {Record<string, number>} timeline
 * @property {Label | null} label
 * @property {string | null} author
 * @property {string | null} labelledAt
 *
 * @typedef {object} Incident
 * @property {string} method
 * @property {string} url
 * @property {Record<string, string | string[]>} [headers]
 * @property {string} [body]
 * @property {string} [value]
 * @property {string} [parameter]
 * @property {string} [in]
 * @property {string} time
 * @property {string} requestId
 * @property {string} action
 * @property {string} model
 * @property {number} [score]
 * @property {number} threshold
 * @property {string} [clientAddress]
 * @property {{score: number, malicious: boolean}} [candidate]
 *
 * @typedef {{advice: string, yaml: string, flag: string}} Remedy
 * @typedef {Group & {distinctValues: number, values: {count: number, event: Incident}[],
 *   found: Incident | null, remedies: Remedy[]}} Details
 */

const MOST_LISTED = 500;
const MOST_BARS = 72;
const HOUR = 3600;

/** @type {Group[]} */
let groups = [];
/** @type {Group[]} */
let listed = [];
/** @type {Details | null} The group that is on the screen, and the only one that a key labels. */
let shown = null;
/** @type {string[]} The groups that were labelled here, for undoing. */
const labelled = [];
/** @type {Set<string>} The groups that hold the request id in the search box. */
let holding = new Set();
let work = Promise.resolve();

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {number} number */
const figure = (number) => number.toLocaleString("en");
/** @param {string | number} time */
const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const sought = () => `?request=${encodeURIComponent(element("search").value.trim())}`;

/** Shows what could reorder or hide the text around it. @param {string} text */
const visible = (text) =>
  text.replace(/(?![\t\n\r])[\p{Cc}\p{Cf}]/gu, (symbol) => `\\u{${symbol.codePointAt(0)?.toString(16)}}`);

/** @param {string} tag @param {...(string | Node)} content */
function make(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content.map((part) => (typeof part === "string" ? visible(part) : part)));
  return made;
}

/** @param {string} path @param {string} [method] @param {object} [body] */
async function call(path, method = "GET", body = undefined) {
  const content = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const reply = await fetch(`v1/${path}`, { method, ...content });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

/** Runs actions one after another, and shows any failure. @param {() => unknown} action */
function perform(action) {
  work = work
    .then(async () => {
      element("error").textContent = "";
      await action();
    })
    .catch((error) => void (element("error").textContent = error.message));
}

/** @param {HTMLElement} target @param {Group[]} some */
function drawTimeline(target, some) {
  const hours = some.flatMap((group) => Object.entries(group.timeline));
  const last = hours.reduce((latest, [hour]) => Math.max(latest, Number(hour)), 0);
  const first = hours.reduce((earliest, [hour]) => Math.min(earliest, Number(hour)), last - 23 * HOUR);
  const step = HOUR * Math.ceil(((last - first) / HOUR + 1) / MOST_BARS);
  const counts = Array.from({ length: Math.floor((last - first) / step) + 1 }, () => 0);
  for (const [hour, count] of hours) counts[Math.floor((Number(hour) - first) / step)] += count;
  const most = Math.max(1, ...counts);
  const bars = counts.map((count, index) => {
    const bar = make("div");
    bar.style.height = count ? `${Math.max(5, (100 * count) / most)}%` : "0";
    bar.title = `${when(1000 * (first + index * step))}: ${figure(count)}`;
    return bar;
  });
  target.replaceChildren(...bars);
}

/** @param {Group} group */
function isWanted(group) {
  if (holding.size) return holding.has(group.id);
  const [state, sort, hours] = ["state", "sort", "hours"].map((id) => element(id).value);
  /** @type {Record<string, boolean>} */
  const fits = {
    any: true,
    open: !group.label,
    labelled: Boolean(group.label),
    blocked: group.blocked > 0,
    unread: group.isUnread,
    disputed: group.disputed > 0,
    doubtful: !group.isTextbook,
  };
  const text = [group.route, group.parameter, group.kind, group.value].join(" ").toLowerCase();
  const isRecent = hours === "0" || Date.now() - Date.parse(group.last) < 1000 * HOUR * Number(hours);
  return fits[state] && fits[sort] && isRecent && text.includes(element("search").value.trim().toLowerCase());
}

/** @param {Group} group */
function place(group) {
  if (group.isUnread) return `unread: ${group.kind}`;
  if (!group.in || group.in === "path") return group.kind;
  return `${group.kind} in ${group.in} ${group.parameter || "(no name)"}`;
}

/** @param {number} count @param {(string | Node)[]} content @param {() => unknown} action */
function row(count, content, action) {
  const button = make("button", make("b", figure(count)), ...content);
  button.addEventListener("click", () => perform(action));
  return make("li", button);
}

/** @param {string} list @param {number} index */
function markCurrent(list, index) {
  element(list).querySelectorAll("button").forEach((button, own) => {
    button.ariaCurrent = String(own === index);
    if (own === index) button.scrollIntoView({ block: "nearest" });
  });
}

/** Lists the groups, and shows the one with this id, or else the one at this place. @param {string} [id] */
async function list(id = shown?.id, index = 0) {
  const wanted = groups.filter(isWanted);
  listed = wanted.slice(0, MOST_LISTED);
  const total = wanted.reduce((sum, group) => sum + group.count, 0);
  element("totals").textContent = `${figure(total)} requests in ${figure(wanted.length)} groups`;
  const rest = wanted.length - listed.length;
  element("more").textContent = wanted.length ? (rest ? `and ${figure(rest)} smaller groups` : "") : "Nothing to show.";
  drawTimeline(element("timeline"), wanted);
  const rows = listed.map((group) => {
    const label = make("span", group.label ? ` · ${group.label === "benign" ? "ordinary" : "attack"}` : "");
    label.className = group.label ?? "";
    const content = [make("span", group.route), make("small", place(group), label), make("code", group.value)];
    return row(group.count, content, () => show(group));
  });
  element("groups").replaceChildren(...rows);
  await show(listed.find((group) => group.id === id) ?? listed[Math.min(index, listed.length - 1)]);
}

/** @param {string} [id] @param {number} [index] */
async function load(id, index) {
  groups = await call("groups?all=true");
  await list(id, index);
}

/** @param {Group | undefined} group */
async function show(group) {
  shown = null;
  element("details").hidden = !group;
  if (!group) return;
  markCurrent("groups", listed.indexOf(group));
  /** @type {Details} */
  const details = await call(`groups/${group.id}${sought()}`);
  element("title").replaceChildren(make("code", details.route), ` · ${visible(place(details))}`);
  const about = [
    `${figure(details.count)} requests, ${figure(details.blocked)} blocked, from ${when(details.first)} to ${when(details.last)}.`,
    details.disputed ? `The new model disagrees on ${figure(details.disputed)}.` : "",
    details.labelledAt ? `Labelled by ${details.author}, ${when(details.labelledAt)}.` : "",
    details.isUnread ? "They were not judged, so there is nothing to label." : "",
  ];
  element("about").textContent = about.join(" ");
  element("actions").hidden = details.isUnread;
  element("undo").hidden = !details.label;
  drawTimeline(element("own-timeline"), [details]);

  const rest = details.distinctValues > details.values.length ? `, the commonest ${details.values.length} shown` : "";
  element("values-title").textContent = `${figure(details.distinctValues)} distinct values${rest}`;
  element("values-title").hidden = element("values").hidden = details.isUnread;
  const pick = (/** @type {number} */ index) => {
    markCurrent("values", index);
    showRequest(details.values[index].event);
  };
  const rows = details.values.map(({ count, event }, index) => row(count, [make("code", event.value ?? "")], () => pick(index)));
  element("values").replaceChildren(...rows);
  if (details.found) showRequest(details.found);
  else pick(0);

  const isOffered = details.isUnread || details.label === "benign" || (!details.label && !details.isTextbook);
  const remedies = isOffered ? details.remedies : [];
  const heading = make("h3", details.isUnread ? "To let them pass" : "If they are ordinary: relief until the next model");
  element("remedies").replaceChildren(...(remedies.length ? [heading] : []), ...remedies.flatMap(showRemedy));
  shown = details;
}

/** @param {Remedy} remedy */
function showRemedy({ advice, yaml, flag }) {
  const copy = make("button", "Copy");
  copy.addEventListener("click", () => perform(() => navigator.clipboard.writeText(yaml)));
  return [make("p", `${advice} `, copy), make("pre", yaml), make("p", make("small", "For parapet serve: "), make("code", flag))];
}

/** Undoes percent-encoding where it is valid, so that the guilty text can be read. @param {string} text */
const decoded = (text) =>
  text.replace(/(%[0-9a-f]{2})+/gi, (run) => new TextDecoder().decode(Uint8Array.fromHex(run.replaceAll("%", ""))));

/** @param {Incident} event */
function showRequest(event) {
  const facts = [
    when(event.time),
    `id ${event.requestId}`,
    event.action,
    event.score === undefined ? "" : `score ${event.score.toFixed(3)}, threshold ${event.threshold.toFixed(3)}`,
    event.candidate ? `the new model ${event.candidate.malicious ? "flags" : "passes"} it (${event.candidate.score.toFixed(3)})` : "",
    event.clientAddress ? `from ${event.clientAddress}` : "",
    `model ${event.model.slice(0, 19)}`,
  ];
  element("facts").textContent = facts.filter(Boolean).join(" · ");

  const form = (/** @type {string} */ text) => decoded(text.replaceAll("+", " "));
  const [path, ...query] = event.url.split("?");
  const headers = Object.entries(event.headers ?? {}).flatMap(([name, values]) => [values].flat().map((value) => `${name}: ${value}`));
  const body = /^[^\s{[<]*=\S*$/.test(event.body ?? "") ? form(event.body ?? "") : (event.body ?? "");
  const text = [`${event.method} ${[decoded(path), ...query.map(form)].join("?")}`, ...headers, "", body].join("\n").trimEnd();

  const value = event.value ?? "";
  const named = Math.max(0, event.in === "path" ? 0 : text.indexOf(event.parameter?.split(".").at(-1) ?? ""));
  const spellings = value ? [value, JSON.stringify(value).slice(1, -1), decoded(value), encodeURIComponent(value)] : [];
  const guilty = spellings.find((spelling) => text.includes(spelling));
  if (guilty) {
    const start = text.indexOf(guilty, text.includes(guilty, named) ? named : 0);
    const parts = [text.slice(0, start), make("mark", guilty), text.slice(start + guilty.length)];
    element("request").replaceChildren(make("span", ...parts));
  } else {
    const unwrapped = value ? [`\n\n${event.parameter}, decoded: `, make("mark", value)] : [];
    element("request").replaceChildren(make("span", text, ...unwrapped));
  }
}

/** @param {Details} group @returns {Promise<boolean>} */
function confirmed(group) {
  const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("confirm"));
  element("question").textContent =
    `These requests hold a textbook attack (${group.kind}). If you call them ordinary, the next model learns to let such text pass.`;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** A key that is pressed before the next group is on the screen labels nothing. @param {Label} label */
function give(label) {
  const group = shown;
  if (!group || group.isUnread) return;
  perform(async () => {
    if (shown !== group || (label === "benign" && group.isTextbook && !(await confirmed(group)))) return;
    const { cases } = await call(`groups/${group.id}`, "POST", { label });
    labelled.push(group.id);
    shown = null;
    const name = label === "benign" ? "ordinary" : "an attack";
    element("notice").textContent = `Labelled ${visible(group.route)} ${name}, in ${figure(cases)} cases. U undoes it.`;
    await load(group.id, listed.findIndex((other) => other.id === group.id));
  });
}

/** @param {string | undefined} id */
async function undo(id) {
  if (!id) return;
  await call(`groups/${id}`, "DELETE");
  if (labelled.includes(id)) labelled.splice(labelled.lastIndexOf(id), 1);
  element("notice").textContent = "The label was undone.";
  await load(id);
}

/** @param {number} step */
async function move(step) {
  const next = listed[listed.findIndex((group) => group.id === shown?.id) + step];
  if (next) await show(next);
}

async function search() {
  const isId = /^[\w-]+$/.test(element("search").value.trim());
  /** @type {Group[]} */
  const found = isId ? await call(`groups${sought()}`) : [];
  holding = new Set(found.map((group) => group.id));
  await (found.length ? load() : list());
}

async function reload() {
  await load();
  element("notice").textContent = (await call("notes")).join(" ");
}

/** @type {Record<string, () => void>} */
const KEYS = {
  j: () => perform(() => move(1)),
  k: () => perform(() => move(-1)),
  o: () => give("benign"),
  a: () => give("malicious"),
  u: () => perform(() => undo(labelled.at(-1))),
};
document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  const isHeld = event.repeat && !"jk".includes(event.key);
  if (!isTyping && !isHeld && !event.ctrlKey && !event.metaKey && !event.altKey) KEYS[event.key.toLowerCase()]?.();
});
let typing = 0;
element("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => perform(search), 200);
});
element("filters").addEventListener("submit", (event) => event.preventDefault());
for (const id of ["state", "sort", "hours"]) element(id).addEventListener("change", () => perform(() => list()));
element("reload").addEventListener("click", () => perform(reload));
element("ordinary").addEventListener("click", KEYS.o);
element("attack").addEventListener("click", KEYS.a);
element("undo").addEventListener("click", () => perform(() => undo(shown?.id)));
perform(reload);
