// All text is inserted as text nodes, because uploaders control bundle names and error messages.

const refreshIntervalMs = 2000;
const failedStates = ["failed", "killed", "rejected", "unknown"];
const statesByList = {
  active: ["running", "submitted", "queued", "waiting"],
  failures: failedStates,
  successes: ["succeeded"],
};
const totals = [
  ["Running", "running", ["running", "submitted"]],
  ["Queued", "queued", ["queued"]],
  ["Waiting", "waiting", ["waiting"]],
  ["Succeeded", "succeeded", ["succeeded"]],
  ["Failed", "failed", failedStates],
];

const $ = (selector) => document.querySelector(selector);
const formatNumber = (n) => n.toLocaleString("en");
const shortenPath = (path) => path.replace(/^\/srv\/jobdrop\//, "");
const getSecondsBetween = (from, to) => Math.max(0, (new Date(to) - new Date(from)) / 1000);

function createElement(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function formatDuration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

function formatTime(time, now) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date(now).toDateString();
  const day = isToday ? "" : date.toLocaleDateString("en", { month: "short", day: "numeric" }) + " ";
  return day + date.toLocaleTimeString("en-GB");
}

function renderProgressBar(label, fraction) {
  const meter = createElement("progress");
  meter.value = fraction;
  meter.ariaLabel = label;
  return createElement("span.bar", createElement("span", label), meter, createElement("span", `${Math.floor(fraction * 100)}%`));
}

function renderDescription(run) {
  if (run.error) return createElement("span.description", createElement("code", run.error.code), " ", run.error.message);
  if (run.state === "running" && run.progress) return createElement("span.bars", renderProgressBar("map", run.progress.map), renderProgressBar("reduce", run.progress.reduce));
  return createElement("span.description", run.reason || run.fetched || run.output);
}

function renderSummary(run, now) {
  const { taken, finished } = run.times;
  const timestamp = taken || finished;
  return [
    createElement(`span.state.${run.state}`, run.state),
    createElement("span.identity", createElement("bdi.name", run.name), createElement("small", [shortenPath(run.drop), run.job_id].filter(Boolean).join(" · "))),
    renderDescription(run),
    createElement("span.timing", createElement("span", taken ? formatDuration(getSecondsBetween(taken, finished || now)) : "–"), createElement("small", timestamp && formatTime(timestamp, now))),
  ];
}

function renderJobLink(run) {
  if (!/^https?:\/\//.test(run.tracking_url ?? "")) return run.job_id;
  const link = createElement("a", run.job_id);
  link.href = run.tracking_url;
  return link;
}

function renderDefinitionList(spec, entries) {
  return createElement(spec, ...entries.filter(([, value]) => value || value === 0).flatMap(([label, value]) => [createElement("dt", label), createElement("dd", value)]));
}

function renderTimeline(events, now) {
  return createElement("ol.timeline", ...events.map((event, i) =>
    createElement("li", createElement("time", formatTime(event.at, now)), createElement("span", event.what), createElement("small", i > 0 && `+${formatDuration(getSecondsBetween(events[i - 1].at, event.at))}`))));
}

function renderDetails(run, now) {
  const counters = Object.values(run.counters ?? {}).flatMap(Object.entries)
    .filter(([name]) => /^(MAP|REDUCE)_(INPUT|OUTPUT)_RECORDS$|^HDFS_BYTES_(READ|WRITTEN)$/.test(name))
    .map(([name, value]) => [name.toLowerCase().replaceAll("_", " ").replace("hdfs", "HDFS"), formatNumber(value)]);
  return [
    run.error && createElement("p.error", run.error.message, run.error.hint && createElement("span.hint", createElement("b", "Fix: "), run.error.hint)),
    createElement("div", createElement("h3", "Run"), renderDefinitionList("dl.fields", [
      ["Name", createElement("bdi", run.name)], ["Number", run.run], ["Drop", run.drop], ["Cluster", run.cluster && `${run.cluster}, as ${run.user}`],
      ["Job", renderJobLink(run)], ["Id", run.id], ["Jar", run.jar?.name], ["Splits", run.splits], ["Output", run.output],
      ["Reason", run.reason], ["Notice", run.notice],
    ])),
    run.timeline && createElement("div", createElement("h3", "Timeline"), renderTimeline(run.timeline, now)),
    counters.length > 0 && createElement("div", createElement("h3", "Counters"), renderDefinitionList("dl.fields.counters", counters)),
  ];
}

// updateChildren skips unchanged content, so that a refresh does not clear a text selection.
function updateChildren(node, children) {
  const next = createElement("div", ...children);
  if (next.innerHTML !== node.innerHTML) node.replaceChildren(...next.childNodes);
}

// Rows by run. Reusing a row keeps it expanded when its run moves to another list.
let rows = new Map();

function renderRuns(view, countRuns) {
  const nextRows = new Map();
  for (const [list, states] of Object.entries(statesByList)) {
    const nodes = (view[list] ?? []).map((run) => {
      const key = JSON.stringify([run.run, run.drop, run.name]);
      const row = rows.get(key) ?? createElement("details", createElement("summary"), createElement("div.detail"));
      updateChildren(row.firstChild, renderSummary(run, view.now));
      updateChildren(row.lastChild, renderDetails(run, view.now));
      nextRows.set(key, row);
      return row;
    });
    const container = $(`#${list} .runs`);
    if (nodes.length !== container.children.length || nodes.some((node, i) => node !== container.children[i])) container.replaceChildren(...nodes);
    updateChildren($(`#${list} h2 small`), [countRuns(states) > nodes.length && `latest ${nodes.length} of ${formatNumber(countRuns(states))}`]);
  }
  rows = nextRows;
}

function renderPage(view) {
  const selectedDrop = $("#drop").value;
  const drops = view.drops.filter((drop) => !selectedDrop || drop.dir === selectedDrop);
  const countRuns = (states) => drops.flatMap((drop) => states.map((state) => drop.counts[state] ?? 0)).reduce((a, b) => a + b, 0);

  document.title = `jobdrop on ${view.host}`;
  updateChildren($("#host"), [view.host]);
  updateChildren($("#version"), [`jobdrop ${view.version}`]);
  updateChildren($("#drop"), [new Option("All drops", ""), ...view.drops.map((drop) => new Option(drop.dir, drop.dir))]);
  $("#drop").hidden = view.drops.length < 2;
  updateChildren($("#clusters"), view.clusters.map((cluster) => {
    const [state, label] = !cluster.at ? ["waiting", "not tried yet"] : cluster.up ? ["succeeded", "up"] : ["failed", "down"];
    return createElement(`li.state.${state}`, `${cluster.name}: ${label}`);
  }));
  updateChildren($("#alerts"), [
    ...(view.storage_failures ?? []).map((failure) => createElement("p.error", failure.message, createElement("span.hint", createElement("b", "Fix: "), failure.hint))),
    ...view.clusters.filter((cluster) => cluster.error)
      .map((cluster) => createElement("p.error", createElement("b", `The cluster ${cluster.name} is down. `), cluster.error)),
  ]);
  updateChildren($("#totals"), totals.map(([label, state, states]) =>
    createElement(countRuns(states) ? `div.${state}` : "div", createElement("dt", label), createElement("dd", formatNumber(countRuns(states))))));
  renderRuns(view, countRuns);
  for (const section of document.querySelectorAll("section")) section.hidden = false;
}

async function refreshPage() {
  try {
    const response = await fetch(`overview.json?${new URLSearchParams({ drop: $("#drop").value })}`, { signal: AbortSignal.timeout(15000) });
    if (!response.ok) throw new Error(await response.text());
    renderPage(await response.json());
    document.body.classList.remove("stale");
  } catch (error) {
    document.body.classList.add("stale");
    updateChildren($("#alerts"), [createElement("p.error", createElement("b", "The request for the runs failed, so this page is out of date. "), error.message)]);
  }
}

$("#drop").addEventListener("change", refreshPage);
await refreshPage();
(function scheduleRefresh() {
  setTimeout(async () => {
    if (!document.hidden) await refreshPage();
    scheduleRefresh();
  }, refreshIntervalMs);
})();
