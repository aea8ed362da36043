"use strict";
const main = document.querySelector("main");
const signIn = document.querySelector("#sign-in");
const notice = document.querySelector("#notice");
const refreshMs = 1500;
let shown = "";
let timer = 0;
let latest = 0;

function busy() {
  return document.hidden || main.querySelector("input:focus, select:focus") || !getSelection().isCollapsed;
}

function show(html) {
  if (html === shown) return;
  shown = html;
  const scrolled = [...main.querySelectorAll(".scroll")].map((box) => box.scrollTop);
  main.innerHTML = html;
  main.querySelectorAll(".scroll").forEach((box, i) => {
    box.scrollTop = box.matches(".tail") ? box.scrollHeight : scrolled[i] ?? 0;
  });
  for (const time of main.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  }
  document.title = `${main.querySelector("h1")?.textContent ?? ""} · Bobbin`;
}

// Fetches the current URL with the token, and again while the page is live.
async function load(method = "GET") {
  clearTimeout(timer);
  const token = localStorage.getItem("token");
  signIn.hidden = Boolean(token);
  if (!token) return;
  const turn = ++latest;
  let again = true;
  try {
    const response = await fetch(location.pathname + location.search, { method, headers: { Authorization: `Bearer ${token}` } });
    const html = await response.text();
    if (turn !== latest) return;
    notice.hidden = true;
    show(html);
    if (response.status === 401) {
      localStorage.removeItem("token");
      signIn.hidden = false;
    }
    again = response.status === 503 || Boolean(main.querySelector("[data-live]"));
  } catch {
    notice.hidden = false;
  }
  const refresh = () => (busy() ? (timer = setTimeout(refresh, refreshMs)) : load());
  if (again && turn === latest) timer = setTimeout(refresh, refreshMs);
}

function arrive() {
  if (location.pathname === "/") history.replaceState(null, "", `/ui/${location.hash}`);
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  const section = location.pathname.split("/")[2].replace("logs", "apps");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.pathname === `/ui/${section}` ? "page" : null;
  }
  load();
}

function go(url) {
  history.pushState(null, "", url);
  scrollTo(0, 0);
  arrive();
}

addEventListener("popstate", arrive);
addEventListener("change", (event) => event.target.matches("select") && event.target.form.requestSubmit());
addEventListener("submit", (event) => {
  event.preventDefault();
  go(`${location.pathname}?${new URLSearchParams(new FormData(event.target))}`);
});
addEventListener("click", (event) => {
  const link = event.target.closest("a")?.getAttribute("href");
  const kill = event.target.closest("[data-kill]")?.dataset.kill;
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link);
  } else if (kill && confirm(`Kill ${kill}?`)) {
    history.pushState(null, "", `/ui/apps/${kill}`);
    load("POST");
  } else if (event.target.matches("#sign-out")) {
    localStorage.removeItem("token");
    location.reload();
  }
});
arrive();
