"use strict";
// The parts that pages are built from. Text only ever becomes a text node, so nothing an agent wrote can be markup.

const ACTIONS = ["allow", "ask", "deny"];
const PAST = { allow: "Allowed", ask: "Asked", deny: "Denied" };
const SVG = new Set(["svg", "g", "rect", "line", "title"]);

// Control and direction characters could hide or reorder part of a command.
const visible = (text) =>
  String(text).replace(/[\0-\x08\x0b-\x1f\x7f\u200b-\u200f\u202a-\u202e\u2060-\u2069]/g, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);

function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  for (const child of children.flat(3)) {
    if (child instanceof Node) element.append(child);
    else if (child && typeof child === "object") {
      for (const [name, value] of Object.entries(child)) {
        if (name.startsWith("on")) element[name] = value;
        else element.setAttribute(name, value);
      }
    } else if (child || child === 0) element.append(visible(child));
  }
  return element;
}

const number = (count) => count.toLocaleString();
const total = (counts) => counts.reduce((sum, count) => sum + count, 0);
const clock = (time, seconds) =>
  new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", second: seconds ? "2-digit" : undefined, hourCycle: "h23" });

function span(time) {
  const minutes = Math.abs(Date.now() - new Date(time)) / 60_000;
  if (minutes < 1) return "under a minute";
  if (minutes < 90) return `${Math.round(minutes)} min`;
  return minutes < 2880 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / 1440)} days`;
}

const empty = (title, text) => h(".empty.card", h("h2", title), h("p", text));
const pill = (action, text = action) => h(`span.pill.${action}`, text);

function sessionLink({ session, agent }) {
  const query = new URLSearchParams({ session, ...(agent && { agent }) });
  return h("a", { href: `#session?${query}` }, session.length > 20 ? `${session.slice(0, 12)}…` : session);
}

// The one argument that matters for the hosts' tools, or else all of them.
const summary = (values) => values?.command ?? values?.file_path ?? values?.url ?? values;
const oneLine = (value) => (typeof value === "string" ? value : JSON.stringify(value));

// Every argument is shown: a person must not approve what they could not see.
function callBlock(values) {
  if (values === null || values === undefined) return null;
  const shown = (value) => h("pre", typeof value === "string" ? value : JSON.stringify(value));
  const entries = typeof values === "object" && !Array.isArray(values) ? Object.entries(values) : [["arguments", values]];
  if (entries.length === 1 && entries[0][0] === "command") return h(".call", shown(entries[0][1]));
  return entries.length > 0 && h("dl.call", entries.map(([name, value]) => [h("dt", name), h("dd", shown(value))]));
}

function findingBlock(finding, owner) {
  const [, reason, source] = finding.reason.match(/^(.*?)((?:It|They) came in result .*)?$/s);
  return h(
    `.finding.${finding.grant ? "allow" : finding.action}`,
    h("p", h("code.rule", finding.rule), " ", h("span.target", finding.target), finding.grant && pill("allow", "granted")),
    h("p", reason),
    source && h("p.source", source, " ", owner && h("a", { href: sessionLink(owner).getAttribute("href") }, "See the timeline")),
    finding.remedy && h("p.faint", finding.remedy.split("`").map((part, index) => (index % 2 ? h("code", part) : part))),
  );
}

function recordRow(record, withSession) {
  const objection = record.findings.findLast((finding) => finding.action === record.action && finding.inspector !== "egress");
  const what = record.note ?? oneLine(summary(record.arguments)) ?? (record.size === undefined ? "" : `${number(record.size)} bytes`);
  const verdict = record.outcome === "sanitised" ? pill("note", "changed") : record.action ? pill(record.action) : pill("note", record.type);
  const details = () => [
    callBlock(record.arguments),
    record.findings.map((finding) => findingBlock(finding, record)),
    h("p.faint", [`Record ${record.seq}`, new Date(record.time).toLocaleString(), record.door, record.outcome, record.user, record.cwd].filter(Boolean).join(" · "),
      record.session && [" · session ", sessionLink(record)]),
  ];
  const body = h(".details");
  const name = record.type === "call" ? record.tool : [record.action && record.type, record.tool && `of ${record.tool}`].filter(Boolean).join(" ");
  return h(
    "details.record",
    { ontoggle: () => body.replaceChildren(...details().flat().filter(Boolean)) },
    h("summary.item",
      h("time", clock(record.time, true)),
      verdict,
      withSession && h("span.who", record.agent ?? record.user ?? record.door),
      h("span.tool", name),
      h("code.what", what.slice(0, 300)),
      objection && h("code.rule", objection.rule)),
    body,
  );
}

function timeChart(series) {
  const highest = Math.max(4, ...series.map((bar) => total(bar.counts)));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / unit / 2) * unit * 2;
  const bars = series.map(({ time, counts }, index) => {
    let below = 100;
    const parts = counts.map((count, action) => {
      const height = (100 * count) / top;
      below -= height;
      return h(`rect.${ACTIONS[action]}`, { x: index * 10 + 1.5, width: 7, y: below, height });
    });
    return h("g", h("title", `${clock(time)}: ${counts.map((count, action) => `${number(count)} ${PAST[ACTIONS[action]].toLowerCase()}`).join(", ")}`), parts);
  });
  const width = series.length * 10;
  const grid = [0, 50, 100].map((y) => h("line", { x1: 0, x2: width, y1: y, y2: y }));
  return h(
    ".chart",
    h(".scale", [top, top / 2, 0].map((mark) => h("span", number(mark)))),
    h("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "Decisions over time" }, grid, bars),
    h(".times", [0, 1, 2, 3, 4].map((part) => h("span", clock(series[Math.round(((series.length - 1) * part) / 4)].time)))),
  );
}

function ranking(rows, nothing) {
  if (!rows.length) return h("p.faint", nothing);
  const highest = total(rows[0].counts);
  return h("ol.ranking", rows.map(({ name, counts }) => {
    const parts = counts.map((count, action) => {
      const part = h(`span.${ACTIONS[action]}`);
      part.style.width = `${(100 * count) / highest}%`;
      return part;
    });
    return h("li", h("a", { href: `#decisions?${new URLSearchParams({ q: name })}` }, h("code", name)), h("b", number(total(counts))), h(".bar", parts));
  }));
}

