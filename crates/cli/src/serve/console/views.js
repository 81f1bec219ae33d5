// Each page returns its element, and a function that brings it up to date.

const SCOPES = { once: "once", session: "for the session", always: "always" };

function approvalCard(approval) {
  const answer = (allow, scope) => () =>
    act(`${allow ? "Approved" : "Denied"} ${SCOPES[scope]}`, "POST", `v1/approvals/${approval.id}`, { allow, scope });
  const button = (style, key, label, onclick) => h(`button${style}`, { onclick, "data-key": key }, label, h("kbd", key));
  return h(
    "article.card.approval.item",
    { tabindex: 0, "data-id": approval.id, "aria-label": `${approval.tool}, waiting for approval` },
    h("header",
      h("h2", approval.tool),
      h("p.faint", approval.agent && [h("b", approval.agent), " · "], "session ", sessionLink(approval), approval.project && ` · ${approval.project}`),
      h("span.faint.expiry")),
    callBlock(approval.arguments),
    h(".columns",
      h("section", h("h3", "Why it was stopped"), approval.findings.map((finding) => findingBlock(finding, approval))),
      approval.effects.length > 0 && h("section", h("h3", "What it does"), h("ul.effects", approval.effects.map((effect) => h("li", effect))))),
    h(".actions",
      button(".primary", "y", "Allow once", answer(true, "once")),
      button("", "s", "This session", answer(true, "session")),
      button("", "a", "Always", answer(true, "always")),
      button(".danger", "n", "Deny", answer(false, "once"))),
  );
}

function approvalsView(query) {
  const list = h(".stack");
  const nothing = empty("Nothing is waiting", "Calls that need a person appear here as they happen.");
  let wanted = query.get("id");
  // Cards stay in place and new ones go last, so that none slides under a finger that is about to press.
  function update({ approvals }) {
    const cards = new Map([...list.children].map((card) => [card.dataset.id, card]));
    const hadFocus = list.contains(document.activeElement);
    for (const approval of approvals) {
      const card = cards.get(approval.id) ?? list.appendChild(approvalCard(approval));
      card.querySelector(".expiry").textContent = `expires in ${span(approval.expires)}`;
      cards.delete(approval.id);
      if (approval.id === wanted) card.focus();
    }
    if (wanted && !approvals.some(({ id }) => id === wanted)) toast("That approval has been answered, or has expired.");
    wanted = null;
    cards.forEach((card) => card.remove());
    if (hadFocus && !list.contains(document.activeElement)) view.focus({ preventScroll: true });
    nothing.hidden = approvals.length > 0;
  }
  return [h("", h("h1", "Approvals"), nothing, list), update];
}

// The newest records that fit `filters`, with those that come later added on top.
function recordList(filters, withSession) {
  const rows = h(".records.card");
  const nothing = empty("No records", "Nothing in the log fits.");
  const more = h("button.more", { hidden: "" }, "Show older");
  const fetchPage = (extra) => api("GET", `v1/log?${new URLSearchParams({ ...filters, ...extra })}`);
  const rowsOf = (page) => page.records.map((record) => recordRow(record, withSession));
  let newest;
  function append(page) {
    rows.append(...rowsOf(page));
    more.hidden = !page.next;
    more.onclick = () => fetchPage({ before: page.next }).then(append, report);
  }
  async function update() {
    if (newest !== undefined && (filters.before || rows.querySelector("[open]"))) return;
    const page = await fetchPage({ after: newest ?? 0 });
    if (newest === undefined || page.next || rows.children.length > 1000) {
      rows.replaceChildren();
      append(newest && !page.next ? await fetchPage({}) : page);
    } else rows.prepend(...rowsOf(page));
    newest = page.newest ?? newest ?? 0;
    rows.hidden = !rows.children.length;
    nothing.hidden = !rows.hidden;
  }
  rows.hidden = nothing.hidden = true;
  return [h("", nothing, rows, more), update];
}

function decisionsView(query) {
  const holder = h("");
  let update, timer;
  function search(name, value) {
    value ? query.set(name, value) : query.delete(name);
    if (name) query.delete("before");
    history.replaceState(null, "", `#decisions?${query}`);
    tabs.forEach((tab) => tab.setAttribute("aria-pressed", tab.value === (query.get("action") ?? "")));
    const [list, updateList] = recordList({ ...Object.fromEntries(query), notable: true }, true);
    holder.replaceChildren(list);
    update = updateList;
    if (name) refresh();
  }
  const typed = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => search("q", target.value.trim()), 200);
  };
  const field = h("input", { type: "search", placeholder: "Search commands, rules, agents…", "aria-label": "Search", value: query.get("q") ?? "", oninput: typed });
  const tabs = ["", ...ACTIONS].map((value) => h("button", { value, onclick: () => search("action", value) }, PAST[value] ?? "All"));
  search("");
  return [h("", h(".heading", h("h1", "Decisions"), field, h(".tabs", tabs)), holder), () => update()];
}

function sessionView(query) {
  const session = query.get("session") ?? "";
  const [list, updateList] = recordList({ session, ...(query.get("agent") && { agent: query.get("agent") }) }, false);
  const button = h("button.danger");
  function update({ status }) {
    const isStopped = status.stopped.sessions.includes(session);
    button.textContent = isStopped ? "Resume this session" : "Stop this session";
    button.onclick = () => (isStopped ? act("Resumed", "POST", "v1/resume", { session }) : stop(session));
    return updateList();
  }
  const title = h("h1", "Session ", h("code", session), query.get("agent") && h("span.faint", ` of ${query.get("agent")}`));
  return [h(".timeline", h(".heading", title, button), list), update];
}

function overviewView(query) {
  const minutes = query.get("minutes") ?? "60";
  const [tiles, chart, rules, destinations, sessions, chain, verified] = [".tiles", "", "", "", "", "", "p"].map((selector) => h(selector));
  const tabs = [["60", "Hour"], ["360", "6 hours"], ["1440", "Day"]].map(([value, label]) =>
    h("button", { "aria-pressed": value === minutes, onclick: () => (location.hash = `overview?minutes=${value}`) }, label));
  async function verify() {
    verified.replaceChildren("Checking every record…");
    const { records, damage } = await api("POST", "v1/log/verify");
    verified.replaceChildren(...(damage.length ? damage.map((fault) => h("span.error", fault)) : [pill("allow", "whole"), ` ${number(records)} records verified`]));
  }
  // Redrawing what has not changed would take the focus away.
  const drawn = new Map();
  function draw(element, data, children) {
    if (drawn.get(element) !== JSON.stringify(data)) element.replaceChildren(...[children(data)].flat());
    drawn.set(element, JSON.stringify(data));
  }
  async function update({ status, approvals }) {
    const overview = await api("GET", `v1/overview?minutes=${encodeURIComponent(minutes)}`);
    const sums = ACTIONS.map((_, action) => total(overview.series.map((bar) => bar.counts[action])));
    const tile = (style, href, label, count) => h(`a.card.tile.${style}`, { href }, h("span", label), h("b", number(count)));
    draw(tiles, [sums, approvals.length], () => [
      ...ACTIONS.map((action, index) => tile(action, `#decisions?action=${action}`, PAST[action], sums[index])),
      tile("note", "#approvals", "Waiting now", approvals.length),
    ]);
    draw(chart, overview.series, timeChart);
    draw(rules, overview.rules, (rows) => ranking(rows, "No rule has objected."));
    draw(destinations, overview.destinations, (rows) => ranking(rows, "Nothing was contacted."));
    draw(sessions, overview.sessions, (rows) => !rows.length ? h("p.faint", "No session was active.") : h("ul.sessions", rows.slice(0, 8).map((row) =>
      h("li", h("span", sessionLink(row), h("span.faint", ` ${row.agent || row.door}`)),
        h("span", row.counts.map((count, action) => count > 0 && pill(ACTIONS[action], number(count)))), h("time", clock(row.last))))));
    draw(chain, status.chain, ({ checkpoint, error }) => error ? h("p.error", error) : h("dl.facts",
      h("dt", "Last record"), h("dd", number(checkpoint.seq)),
      h("dt", "Its hash"), h("dd", h("code", checkpoint.hash)),
      h("dt", "Signing key"), h("dd", h("code", checkpoint.key))));
  }
  const panel = (title, ...content) => h("section.card", h("h2", title), content);
  const page = h(".stack",
    h(".heading", h("h1", "Overview"), h(".tabs", tabs)),
    tiles,
    panel("Decisions over time", chart),
    h(".grid",
      panel("Noisiest rules", rules),
      panel("Outbound destinations", destinations),
      panel("Sessions", sessions),
      panel("Audit chain", chain, h(".actions", h("button", { onclick: () => verify().catch(report) }, "Verify the chain"), verified))));
  return [page, update];
}

function grantsView() {
  const holder = h("");
  let drawn;
  const row = (grant) => h("li.item", { tabindex: 0 },
    pill(grant.allows ? "allow" : "deny"),
    h("", h("p", h("code.rule", grant.rule), " ", h("span.target", grant.target)),
      h("p.faint", [SCOPES[grant.scope], grant.agent, grant.scope === "always" ? grant.project : `session ${grant.session}`].filter(Boolean).join(" · "))),
    h("button", { onclick: () => act("Revoked", "DELETE", `v1/grants/${grant.id}`) }, "Revoke"));
  async function update() {
    const grants = await api("GET", "v1/grants");
    if (drawn === (drawn = JSON.stringify(grants))) return;
    holder.replaceChildren(grants.length ? h("ul.card.grants", grants.reverse().map(row)) : empty("No answers stand", "Answers for a session, or for good, are listed here."));
  }
  return [h("", h("h1", "Grants"), holder), update];
}

