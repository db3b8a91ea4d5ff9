// Follows the dashboard's own links without loading the page again, and writes pinned defaults into the URL.
// Streamlit's links would empty the query, and its own writes to the URL always add an entry to the history.

const PHONE = matchMedia("(max-width: 768px)");
let shownPath;

// Streamlit draws whatever the URL says when it hears `popstate`, as it does after Back.
function go(method, url) {
  history[method]({}, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

function withQuery(url, query) {
  for (const [key, values] of Object.entries(query)) {
    url.searchParams.delete(key);
    for (const value of values) url.searchParams.append(key, value);
  }
  return url;
}

function replaceInUrl(query) {
  const url = withQuery(new URL(location), query);
  if (url.href !== location.href) go("replaceState", url);
}

// Links are drawn last, so just after Back they still hold the choices from before. The URL has the present ones.
// Only the keys that the page could not follow are taken from the link.
function withPresentChoices(link, refused) {
  const url = Object.assign(new URL(link.href), { search: location.search });
  const drawn = new URLSearchParams(link.search);
  return withQuery(url, Object.fromEntries(refused.map((key) => [key, drawn.getAll(key)])));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-route]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const pages = link.closest("nav.pages");
  const { href } = pages ? withPresentChoices(link, JSON.parse(pages.dataset.refused)) : link;
  if (href !== location.href) go("pushState", href);
  if (PHONE.matches && pages) {
    document.querySelector('[data-testid="stSidebarCollapseButton"] button')?.click();
  }
});

// This script loads after the page is drawn. Until this mark is set, a link loads the whole page again.
document.documentElement.dataset.routed = "";

// The image viewer's controls work in the browser alone, and report their values with this event.
document.addEventListener("vinebench-choice", (event) => replaceInUrl(event.detail));

export default function ({ data: { path, query, pins } }) {
  if (path !== shownPath) document.querySelector('[data-testid="stMain"]').scrollTo(0, 0);
  shownPath = path;
  const now = new URLSearchParams(location.search);
  const unchanged = Object.keys({ ...query, ...pins }).every((key) => `${now.getAll(key)}` === `${query[key] ?? []}`);
  if (unchanged && Object.keys(pins).length) replaceInUrl(pins);
}
