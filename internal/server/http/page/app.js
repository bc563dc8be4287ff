// The page at `/`. Every view comes from the server as HTML, made and escaped by its templates. There is one way to
// follow changes, whoever makes them: ask for the view again, and morph the page into it. No connection is held open,
// since a browser allows a server only six.

import * as drafts from "/drafts.js";
import { morph } from "/morph.js";
import { Refusal, get, post, signIn } from "/server.js";

const PAUSE_MS = 700;
const PAUSE_WHILE_HIDDEN_MS = 10_000;
/** A view that is slow to make is asked for less often, so that a tab takes at most a quarter of the server's time. */
const PAUSE_PER_WORK = 3;

const view = document.getElementById("view");
const outdated = document.getElementById("outdated");
const problem = document.getElementById("problem");
const unsent = document.getElementById("unsent");
const sheet = new CSSStyleSheet();

let shown = {};
let timer;
let requests = 0;
let isSending = false;

function viewRoute() {
  const query = new URLSearchParams(location.search);
  if (query.has("run")) return `/runs/${encodeURIComponent(query.get("run"))}/page`;
  const routes = new Map([["runs", "/history/page"], ["start", "/start/page"], ["stats", "/stats/page"]]);
  return `${routes.get(query.get("view")) ?? "/branches/page"}?${query}`;
}

async function refresh() {
  clearTimeout(timer);
  const request = ++requests;
  const started = performance.now();
  const answer = await get(viewRoute()).catch((error) => error);
  if (request !== requests) return;
  const pause = Math.max(document.hidden ? PAUSE_WHILE_HIDDEN_MS : PAUSE_MS, PAUSE_PER_WORK * (performance.now() - started));
  timer = setTimeout(refresh, pause);

  const hasFailed = answer instanceof Error;
  document.body.classList.toggle("is-outdated", hasFailed);
  outdated.hidden = !hasFailed;
  if (hasFailed) {
    outdated.textContent = whyOutdated(answer);
    document.title = "Out of date · implement";
  } else {
    show(answer);
  }
}

function whyOutdated(error) {
  if (error.status === 401) return "Open the link that `implement serve` printed. Any other open tab is then signed in too.";
  if (error instanceof Refusal) return sentence(error.message);
  return "The server does not answer, so this page is out of date. Runs go on without it, and what you have typed is kept.";
}

function show(fragment) {
  const isFirst = !shown.body;
  if (fragment.style !== shown.style) sheet.replaceSync(fragment.style);
  if (fragment.body !== shown.body) {
    const hadFocus = view.contains(document.activeElement);
    const card = document.activeElement.closest("article");
    morph(view, parsed(fragment.body));
    // The keyboard goes on from where it was, even if the button that it pressed has gone.
    if (hadFocus && !view.contains(document.activeElement)) {
      (card?.isConnected ? card.querySelector("a") : view).focus({ preventScroll: true });
    }
  }
  shown = fragment;
  showDrafts();
  document.title = `${view.querySelector("h1").textContent} · implement`;
  if (isFirst) scrollToTarget();
}

function parsed(html) {
  const template = drafts.element("template", { innerHTML: html });
  for (const time of template.content.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  return template.content;
}

function showDrafts() {
  const items = drafts.restore();
  morph(unsent.querySelector("ul"), drafts.element("ul", {}, ...items));
  unsent.hidden = items.length === 0;
}

/** The browser looked for the address's `#F4` before the view was there. Going to it again also marks it. */
function scrollToTarget() {
  if (location.hash) location.replace(location.hash);
}

function sentence(words) {
  const startsWithAName = !/^[a-z]+ /.test(words);
  return (startsWithAName ? words : words[0].toUpperCase() + words.slice(1)) + (/[.?]$/.test(words) ? "" : ".");
}

/** A cure that names commands or flags is folded away, since the page has its own ways on. */
function showProblem(error) {
  const { hint } = error;
  const isForTerminal = /`|--\w/.test(hint ?? "");
  const cause = error instanceof Refusal ? error.message : "the server does not answer";
  const words = [cause, !isForTerminal && hint].filter(Boolean).map(sentence).join(" ");
  problem.querySelector("p").replaceChildren(...withLinksToRuns(words));
  problem.querySelector("details").hidden = !isForTerminal;
  problem.querySelector("details p").textContent = hint;
  problem.hidden = false;
}

function withLinksToRuns(words) {
  const pieces = words.split(/(\d{8}-\d{6}-[0-9a-f]{4})/);
  return pieces.map((piece, at) => (at % 2 ? drafts.element("a", { href: `/?run=${piece}` }, piece) : piece));
}

/** `forms.html` says what the attributes mean. */
function bodyOf(fields, button) {
  const body = JSON.parse(button.dataset.with ?? "{}");
  for (const field of fields) {
    const value = field.type === "checkbox" ? field.checked : field.value;
    const input = field.name.match(/^inputs\.(.*)/)?.[1];
    if (value === "") continue;
    if (input) body.inputs = { ...body.inputs, [input]: value };
    else body[field.name === "words" ? button.dataset.words : field.name] = value;
  }
  return body;
}

/** Says beside the box what is missing, if the button needs words and there are none. */
function lacksWords(form, button) {
  const box = form.elements.words;
  if (!button.dataset.needs || box.value.trim()) return false;
  box.setCustomValidity(button.dataset.needs);
  box.reportValidity();
  box.setCustomValidity("");
  return true;
}

async function send(form, button) {
  const fields = [...form.querySelectorAll("[name]:not([data-query])")];
  const sent = fields.map((field) => [field.id, field.value]);
  const { runId } = await post(button.dataset.post, bodyOf(fields, button));
  for (const [id, value] of sent) drafts.forget(id, value);
  if (runId && runId !== new URLSearchParams(location.search).get("run")) {
    location.assign(`/?run=${runId}`);
  }
}

function setSending(value) {
  isSending = value;
  document.body.classList.toggle("is-sending", value);
}

view.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = event.submitter;
  if (isSending || !button || lacksWords(event.target, button)) return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  setSending(true);
  problem.hidden = true;
  await send(event.target, button).catch(showProblem);
  await refresh();
  setSending(false);
});

// By the second click of a double click, another button may be where the first one was.
view.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

// A field with `data-query` chooses what the view shows, so its value belongs in the address.
view.addEventListener("input", ({ target: field }) => {
  if (!field.hasAttribute("data-query")) return drafts.remember(field);
  const query = new URLSearchParams(location.search);
  query.delete("before");
  if (field.value) query.set(field.name, field.value);
  else query.delete(field.name);
  history.replaceState(null, "", `?${query}`);
  refresh();
});

unsent.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  drafts.discard(target.value);
  showDrafts();
});

problem.querySelector("button").addEventListener("click", () => (problem.hidden = true));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", () => /^#(token|code)=/.test(location.hash) && location.reload());

document.adoptedStyleSheets = [sheet];
await signIn(refresh).catch(showProblem);
refresh();
