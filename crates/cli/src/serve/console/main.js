// Routes between the pages, keeps the current one fresh, and handles keys.

const VIEWS = { approvals: approvalsView, decisions: decisionsView, overview: overviewView, grants: grantsView, session: sessionView };
const [view, banners, killSwitch, confirmation] = ["view", "banners", "switch", "confirm"].map((id) => document.getElementById(id));
let updateView, toastTimer, shownBanners, refreshing = Promise.resolve();

async function api(method, path, body) {
  const headers = { authorization: `Bearer ${localStorage.getItem("callgate-token")}`, "content-type": "application/json" };
  const answer = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  if (answer.status === 401) signOut();
  const value = await answer.json();
  if (!answer.ok) throw new Error(value.error.message);
  return value;
}

function signOut() {
  localStorage.removeItem("callgate-token");
  location.reload();
}

function toast(text) {
  const element = Object.assign(document.getElementById("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), 3500);
}

const report = (error) => toast(error.message);
const act = (done, ...request) => api(...request).then(() => toast(done), report).then(refresh);

function stop(session) {
  confirmation.querySelector("h2").textContent = session ? "Stop this session?" : "Stop every agent?";
  for (const button of confirmation.querySelectorAll("button")) {
    button.onclick = () => {
      confirmation.close();
      if (button.value) act("Stopped", "POST", "v1/stop", { session });
    };
  }
  confirmation.showModal();
}

function showBanners(texts) {
  if (shownBanners !== (shownBanners = JSON.stringify(texts))) banners.replaceChildren(...texts.filter(Boolean).map((text) => h("p", text)));
}

async function load() {
  const [status, approvals] = await Promise.all([api("GET", "v1/status"), api("GET", "v1/approvals")]);
  const { all, sessions } = status.stopped;
  Object.assign(document.getElementById("waiting"), { textContent: approvals.length, hidden: !approvals.length });
  document.title = approvals.length ? `(${approvals.length}) callgate` : "callgate";
  document.getElementById("identity").textContent = `${status.you} · ${status.store} · policy ${status.policy.hash.slice(0, 8)}`;
  killSwitch.textContent = all ? "Resume all agents" : "Stop all agents";
  killSwitch.onclick = () => (all ? act("Resumed", "POST", "v1/resume", {}) : stop());
  showBanners([
    all && "Every agent is stopped.",
    !all && sessions.length > 0 && `Stopped sessions: ${sessions.join(", ")}`,
    status.policy.error && `The policy on disk is not valid, so the last good one is in force. ${status.policy.error}`,
  ]);
  await updateView({ status, approvals });
}

// One at a time, so that no record is added twice.
function refresh() {
  return (refreshing = refreshing.then(load).catch((error) => showBanners([`The server cannot be used: ${error.message}`])));
}

function route() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "approvals";
  const [page, update] = VIEWS[name](new URLSearchParams(query));
  view.replaceChildren(page);
  updateView = update;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${name}` ? "page" : "false");
  refresh();
}

function pressed(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || target.matches("input") || confirmation.open) return;
  const items = [...view.querySelectorAll(".item")];
  const current = target.closest(".item");
  if (key === "j" || key === "k") items[Math.max(0, items.indexOf(current) + (key === "j" ? 1 : -1))]?.focus();
  else if (key === "/") view.querySelector("input") ? view.querySelector("input").focus() : (location.hash = "decisions");
  else if (/^[1-4]$/.test(key)) document.querySelectorAll("nav a")[key - 1].click();
  else if (/^[ysan]$/.test(key)) current?.querySelector(`[data-key=${key}]`)?.click();
  else return;
  event.preventDefault();
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  localStorage.setItem("callgate-theme", theme);
}

document.getElementById("theme").onclick = () => {
  const isDark = (localStorage.getItem("callgate-theme") || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  setTheme(isDark ? "light" : "dark");
};
document.getElementById("leave").onclick = signOut;
setTheme(localStorage.getItem("callgate-theme") ?? "");
addEventListener("hashchange", route);
addEventListener("keydown", pressed);
route();
(async function poll() {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5000 : 1000));
  refresh().then(poll);
})();
