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

/** @param {boolean} isLive */
function showConnection(isLive) {
  const badge = document.getElementById("connection");
  const [text, tone] = !isLive ? ["Connection lost", "bad"] : isHeldBySelection ? ["Paused while text is selected", "warn"] : ["Connected", "good"];
  if (badge && badge.textContent !== text) {
    badge.textContent = text;
    badge.className = `badge ${tone}`;
  }
  document.getElementById("lost")?.toggleAttribute("hidden", isLive);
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
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (new URL(response.url).pathname === "/sign-in") return location.assign(response.url);
  if (!response.ok) throw new Error(response.statusText);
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
  pointer.textContent = under.time.slice(5, 16).replace("T", " ");
  pointer.classList.toggle("leftward", event.clientX > innerWidth / 2);
  Object.assign(pointer.style, { left: `${event.pageX}px`, top: `${top + scrollY}px`, height: `${height}px` });
});

const query = document.querySelector("main")?.dataset.stream;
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
const outcome = document.querySelector("[aria-invalid], #preview[tabindex]");
if (outcome instanceof HTMLElement) outcome.focus();
