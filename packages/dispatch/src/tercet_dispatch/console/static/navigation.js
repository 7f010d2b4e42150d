// Every page has its own address. Links swap the page's content, so that the plotting library loads once.

const loaded = (html) => new DOMParser().parseFromString(html, "text/html");
let latest = 0;
let shown = location.pathname;

export async function go(url, { stay = false, push = true } = {}) {
  const ticket = ++latest;
  document.body.classList.add("loading");
  const html = await fetch(url).then((response) => response.text(), () => null);
  if (ticket !== latest) return;
  document.body.classList.remove("loading");
  document.getElementById("lost").hidden = html !== null;
  if (html === null) return;
  const [page, main] = [loaded(html), document.querySelector("main")];
  if (!page.querySelector("main")) return location.assign(url);
  if (push && new URL(url, location).href !== location.href) history.pushState(null, "", url);
  const [top, focused] = [scrollY, document.activeElement.id];
  shown = location.pathname;
  document.title = page.title;
  document.dispatchEvent(new Event("leaving"));
  main.style.minHeight = stay ? `${top + innerHeight}px` : "";
  main.replaceChildren(...page.querySelector("main").childNodes);
  document.getElementById("history").replaceChildren(...page.getElementById("history").childNodes);
  document.dispatchEvent(new Event("arrived"));
  const next = stay ? document.getElementById(focused) : main.querySelector("[autofocus]");
  (next ?? main).focus({ preventScroll: true });
  scrollTo(0, stay ? top : 0);
}

export async function refreshHistory() {
  const html = await fetch("/history").then((response) => response.ok && response.text(), () => null);
  const list = document.getElementById("history");
  if (!html || list.contains(document.activeElement)) return;
  list.replaceChildren(...loaded(html).body.childNodes);
  for (const link of list.querySelectorAll("a")) {
    if (location.pathname.split("/").includes(link.pathname.split("/").at(-1))) link.ariaCurrent = "page";
  }
  document.dispatchEvent(new Event("listed"));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (link && isPlain && !link.target && !link.hasAttribute("download")) {
    event.preventDefault();
    go(link.pathname, { stay: "stay" in link.dataset });
  }
});
addEventListener("popstate", () => location.pathname !== shown && go(location.href, { push: false }));
