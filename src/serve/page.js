// Request text reaches the page only through `append` and `textContent`, so it stays text.

/**
 * @typedef {object} Explanation
 * @property {{method: string, url: string, headers?: Record<string, string | string[]>, body?: string}} request
 * @property {"benign" | "malicious" | "unread" | "excluded"} verdict
 * @property {number} score
 * @property {number} threshold
 * @property {string} model
 * @property {string | null} reason
 * @property {{name: string, bytes: number}[]} skipped
 * @property {{in: string, name: string, value: string, weight: number}[]} parameters
 */

const HEADLINES = { benign: "Benign", malicious: "Malicious", unread: "Not judged", excluded: "Not judged" };
/** Counts the questions, so that a slow answer to an old one is not shown. */
let asked = 0;

/** @param {string} id */
const element = (id) => /** @type {HTMLTextAreaElement} */ (document.getElementById(id));

/** @param {string} tag @param {...(string | Node)} content */
function make(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

/** @param {Explanation} explanation */
function show({ request, verdict, score, threshold, model, reason, skipped, parameters }) {
  element("result").className = verdict;
  element("verdict").textContent = HEADLINES[verdict];
  const isJudged = verdict === "benign" || verdict === "malicious";
  const notes = [
    isJudged ? `Score ${score.toFixed(4)}; a request is flagged from ${threshold.toFixed(4)}.` : "",
    reason ? `${isJudged ? "Not wholly read" : "Reason"}: ${reason}.` : "",
    verdict === "unread" ? "By default, Enforce blocks such a request." : "",
    ...skipped.map(({ name, bytes }) => `Passed over: ${bytes} bytes of a file in ${name || "the body"}.`),
  ];
  element("reason").textContent = notes.join(" ").trim();
  const headers = Object.entries(request.headers ?? {}).flatMap(([name, values]) => [values].flat().map((value) => `${name}: ${value}`));
  element("understood").textContent = [`${request.method} ${request.url}`, ...headers, "", request.body ?? ""].join("\n").trimEnd();
  const rows = (isJudged ? parameters : []).map(({ in: place, name, value, weight }) => {
    const bar = make("div");
    bar.style.width = `${100 * weight}%`;
    const title = make("span", make("small", `${place} `), make("b", name || "(no name)"));
    return make("li", title, make("small", `${Math.round(100 * weight)}%`), make("code", value), bar);
  });
  element("parameters").replaceChildren(...rows);
  element("heading").hidden = rows.length === 0;
  element("model").textContent = model;
  element("result").hidden = false;
}

function clear() {
  element("error").textContent = "";
  element("result").hidden = true;
  return ++asked;
}

element("request").addEventListener("input", clear);
element("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const question = clear();
  try {
    const reply = await fetch("explain", { method: "POST", body: element("request").value });
    const answer = await reply.json();
    if (!reply.ok) throw new Error(answer.error);
    if (question === asked) show(answer);
  } catch (error) {
    if (question === asked) element("error").textContent = `No verdict: ${/** @type {Error} */ (error).message}`;
  }
});
