// @ts-check
// Keeps a page current, says so when it cannot, and makes a chart's minutes clickable.

const QUIET_CHECK_MS = 15_000;
const LEAST_PAUSE_MS = 1000;
const PATIENCE_MS = 10_000;

/** @type {EventSource | null} */
let stream = null;
let isBehind = false;
let isRefreshing = false;
let isHeldBySelection = false;
let isSignedOut = false;
let fetchedAt = new Date();

const { stream: query, refresh: refreshPath } = document.querySelector("main")?.dataset ?? {};

/** @param {boolean} isLive */
function showConnection(isLive) {
  const badge = document.getElementById("connection");
  const [text, tone] = !isLive ? ["Connection lost", "bad"] : isHeldBySelection ? ["Paused while text is selected", "warn"] : ["Connected", "good"];
  if (badge && badge.textContent !== text) {
    badge.textContent = text;
    badge.className = `badge ${tone}`;
  }
  const banner = document.getElementById("lost");
  if (banner) {
    const cause = isSignedOut ? "Your sign-in has expired. Send the form to sign in again; what you typed is kept." : "The connection to Tidemark is lost, and the daemon may be down.";
    const text = `${cause} These figures are old: they are from ${fetchedAt.toISOString().slice(11, 16)} UTC.`;
    if (!isLive && banner.textContent !== text) banner.textContent = text;
    banner.hidden = isLive;
  }
  document.body.classList.toggle("lost", !isLive);
}

/**
 * Replaces a part, and keeps its scroll positions and the keyboard's place in it. One that is being copied from waits.
 * @param {Element} old
 * @param {Element} fresh
 */
function replace(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const selection = document.getSelection();
  if (selection?.toString() && selection.containsNode(old, true)) {
    isHeldBySelection = true;
    return;
  }
  const scrolled = [...old.querySelectorAll(".scroll[id]")].map(({ id, scrollTop }) => ({ id, scrollTop }));
  const focused = [...old.querySelectorAll("a, [tabindex]")].findIndex((it) => it === document.activeElement);
  old.replaceWith(fresh);
  for (const { id, scrollTop } of scrolled) document.getElementById(id)?.scrollTo({ top: scrollTop });
  const successor = fresh.querySelectorAll("a, [tabindex]")[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

async function fetchAgain() {
  const response = await fetch(refreshPath ?? location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  isSignedOut = new URL(response.url).pathname === "/sign-in";
  // Leaving a form would lose what is typed in it.
  if (isSignedOut && !document.querySelector("main form:not(.inline)")) return location.reload();
  if (isSignedOut || !response.ok) throw new Error(response.statusText);
  fetchedAt = new Date();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  isHeldBySelection = false;
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (fresh) replace(old, fresh);
  }
}

// A page that is slow to render is asked for less often.
async function refresh() {
  isBehind = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isBehind) {
    isBehind = false;
    const began = performance.now();
    const isFetched = await fetchAgain().then(() => true, () => false);
    if (stream) showConnection(isFetched && stream.readyState === EventSource.OPEN);
    const pause = isFetched ? Math.max(LEAST_PAUSE_MS, 4 * (performance.now() - began)) : LEAST_PAUSE_MS;
    await new Promise((done) => setTimeout(done, pause));
  }
  isRefreshing = false;
}

// A browser allows only six connections to one host, so a hidden tab gives up its own.
/** @param {string} query */
function follow(query) {
  stream?.close();
  stream = document.hidden ? null : new EventSource(`/v1/events/stream?${query}`);
  stream?.addEventListener("open", () => {
    if (!document.body.classList.contains("lost")) showConnection(true);
    refresh();
  });
  stream?.addEventListener("message", refresh);
  stream?.addEventListener("error", () => showConnection(false));
}

/**
 * @param {MouseEvent} event
 * @returns {{ chart: SVGElement, time: string } | undefined}
 */
function minuteUnder(event) {
  const chart = event.target instanceof Element ? event.target.closest("svg[data-link]") : null;
  if (!(chart instanceof SVGElement)) return undefined;
  const { left, width } = chart.getBoundingClientRect();
  const minutes = Number(chart.dataset.minutes);
  const index = Math.max(0, Math.min(minutes - 1, Math.floor(((event.clientX - left) / width) * minutes)));
  return { chart, time: new Date((Number(chart.dataset.start) + index) * 60_000).toISOString().replace(".000", "") };
}

document.addEventListener("click", (event) => {
  const under = minuteUnder(event);
  if (under) location.assign(`${under.chart.dataset.link}?at=${under.time}`);
});

const pointer = document.body.appendChild(Object.assign(document.createElement("div"), { id: "pointer", hidden: true }));
document.addEventListener("mousemove", (event) => {
  const under = minuteUnder(event);
  pointer.hidden = !under;
  if (!under) return;
  const { top, height } = under.chart.getBoundingClientRect();
  const [, day, month, , clock] = new Date(under.time).toUTCString().split(" ");
  pointer.textContent = `${Number(day)} ${month} ${clock?.slice(0, 5)} UTC`;
  pointer.classList.toggle("leftward", event.clientX > innerWidth / 2);
  Object.assign(pointer.style, { left: `${event.pageX}px`, top: `${top + scrollY}px`, height: `${height}px` });
});

if (query !== undefined) {
  follow(query);
  document.addEventListener("visibilitychange", () => follow(query));
  document.addEventListener("selectionchange", () => isHeldBySelection && refresh());
  // A connection can die without a sign, and a stream that was refused is not retried.
  setInterval(() => (stream?.readyState === EventSource.CLOSED ? follow(query) : stream && refresh()), QUIET_CHECK_MS);
}

// A link from another site arrives without the cookie, although its holder may be signed in.
const next = document.querySelector("form[data-next]")?.getAttribute("data-next");
if (next && (await fetch(next, { redirect: "manual" })).ok) location.replace(next);

// A form's outcome may be below the fold, and many Tabs away.
const outcome = document.querySelector("[aria-invalid], .problem[tabindex], #preview[tabindex]");
if (outcome instanceof HTMLElement && !document.getElementById("notice")) outcome.focus();

// After Back, the browser restores a scroll position that may hide the notice.
addEventListener("pageshow", () => requestAnimationFrame(() => document.getElementById("notice")?.scrollIntoView({ block: "nearest" })));

// A page that answered a POST becomes a plain one, so that Back and Reload send nothing again.
history.replaceState(null, "", location.href);
