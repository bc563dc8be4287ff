// The page at `/`. A run and the statistics come from the server as HTML, made and escaped by the templates of
// the reports. Everything else is put in as text.

const $ = (selector, within = document) => within.querySelector(selector);
const query = new URLSearchParams(location.search);
const view = $("#view");

async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("code")) return;
  history.replaceState(null, "", location.pathname + location.search);
  sessionStorage.token = given.get("token") ?? (await (await ask("/sign-in", { method: "POST", body: given.get("code") })).json()).token;
}

async function ask(path, options = {}) {
  const headers = { authorization: `Bearer ${sessionStorage.token}`, ...options.headers };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  throw new Error(response.status === 401 ? "Open the link that `implement serve` printed." : (await response.json()).message);
}

const get = async (path) => (await ask(path)).json();

/** Checks are a repository's own commands, so they run only once the person has seen them and agreed. */
async function post(path, body) {
  try {
    return await (await ask(path, { method: "POST", body: JSON.stringify(body) })).json();
  } catch (error) {
    const [checks, hint] = error.message.split("; allow them with --trust-checks");
    if (hint === undefined || body.trust_checks || path.endsWith("/retry") || !confirm(`${checks}\n\nRun them?`)) throw error;
    return post(path, { ...body, trust_checks: true });
  }
}

/** Runs `work`, and shows what goes wrong. */
async function reporting(work) {
  $("#problem").hidden = true;
  try {
    await work();
  } catch (error) {
    Object.assign($("#problem"), { textContent: error.message, hidden: false });
  }
}

/** Hands `receive` each event of a stream. `EventSource` cannot send the token. */
async function listen(path, receive, headers) {
  const reader = (await ask(path, { headers })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const blocks = (rest + part.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.split("\n").find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
      if (field("data")) await receive(field("event"), JSON.parse(field("data")));
    }
  }
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const copyOf = (id) => $(`template#${id}`).content.cloneNode(true);

async function showFragment(path) {
  const { style, body } = await get(path);
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(style);
  document.adoptedStyleSheets = [sheet];
  view.innerHTML = body;
  document.title = `${$("h1", view).textContent} · implement`;
}

async function showRuns() {
  view.replaceChildren(copyOf("runs"));
  const fill = async () => {
    const { runs, next } = await get(query.has("before") ? `/runs?before=${encodeURIComponent(query.get("before"))}` : "/runs");
    const focused = document.activeElement.href;
    $(".runs").replaceChildren(...runs.map(row));
    [...view.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
    $(".empty").hidden = runs.length > 0;
    Object.assign($(".older"), { href: `/?before=${next}`, hidden: !next });
  };
  await fill();
  await listen("/events", fill);
}

function row(run) {
  const item = copyOf("run");
  const words = { failed: "not passed", overridden: "not passed", awaiting: run.status, unfinished: run.status, abandoned: run.status };
  const word = run.status === "running" ? run.status : (words[run.state] ?? run.state.replace("_", " "));
  const tone = { approved: "good", request_changes: "bad" }[run.verdict] ?? "warn";
  Object.assign($(".badge", item), { textContent: word, className: `badge ${tone}` });
  Object.assign($("a", item), { textContent: run.branch ?? run.pipelineId, href: `/?run=${run.id}` });
  $("time", item).textContent = run.startedAt ? new Date(run.startedAt).toLocaleString() : "";
  $("p", item).textContent = run.outcome;
  return item;
}

async function showStart() {
  view.replaceChildren(copyOf("start"));
  const starts = (form, start) => form.addEventListener("submit", (event) => {
    event.preventDefault();
    reporting(async () => location.assign(`/?run=${(await start()).runId}`));
  });
  const fields = (form) => Object.fromEntries([...form.elements].filter((it) => it.name).map((it) => [it.name, it.type === "checkbox" ? it.checked : it.value]));
  starts($("#review"), () => post("/reviews", fields($("#review"))));

  const [form, { pipelines }] = [$("#pipeline"), await get("/pipelines")];
  const select = $("select", form);
  select.append(...pipelines.map((it) => element("option", { value: it.id }, it.id)));
  select.onchange = () => {
    const { description, error, inputs } = pipelines[select.selectedIndex];
    $("p", form).textContent = error ?? description;
    const field = (name) => element("label", {}, name, element("textarea", { name, rows: 3, required: true }));
    $(".inputs", form).replaceChildren(...(inputs.length ? inputs : ["request"]).map(field));
  };
  select.onchange();
  starts(form, () => post(`/pipelines/${encodeURIComponent(select.value)}/run`, { inputs: fields(form) }));
}

async function showRun(id) {
  const path = `/runs/${encodeURIComponent(id)}`;
  const refresh = () => showFragment(`${path}/page`);
  const follow = async () => {
    await refresh();
    const seats = new Map();
    await listen(`${path}/stream`, async (name, data) => {
      const key = data.call?.key ?? data.command;
      if (name === "run_done") await refresh();
      if (name === "review_phase_event" && data.type === "round_opened") seats.clear();
      if (key) seats.set(key, element("li", { className: data.type.endsWith("started") ? "" : "muted" }, data.line));
      $("#live ul").replaceChildren(...seats.values());
      $("#live").hidden = name !== "review_phase_event";
      // It ended between the page and the stream.
      if (name === "run_record" && data.status !== "running" && $('[data-post="cancel"]')) await refresh();
    });
  };
  view.addEventListener("submit", (event) => {
    event.preventDefault();
    const { post: route, words: name, with: more } = event.submitter.dataset;
    const { words, ...body } = Object.fromEntries(new FormData(event.target));
    reporting(async () => {
      const answer = await post(`${path}/${route}`, { ...body, ...(name && words && { [name]: words }), ...JSON.parse(more ?? "{}") });
      if (answer.runId && answer.runId !== id) return location.assign(`/?run=${answer.runId}`);
      view.focus({ preventScroll: true });
      await follow();
    });
  });
  await follow();
}

addEventListener("hashchange", () => /^#(token|code)=/.test(location.hash) && location.reload());
reporting(async () => {
  await signIn();
  if (query.has("run")) return showRun(query.get("run"));
  const views = { start: showStart, stats: () => showFragment("/stats/page") };
  await (views[query.get("view")] ?? showRuns)();
});
