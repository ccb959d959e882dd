// Puts the page together: shows what the address names, and keeps a served page up to date.

const POLL_MILLISECONDS = 2000;
const form = byId("filters");
const listOnShow = () => (address().view === "review" ? doubts : cards);
/** What was last drawn: the state's cursor, and the addresses of the list and of the story. */
const drawn = { cursor: null, list: null, story: "" };

async function drawHeader(totals) {
  const { model, window, key } = await source.settings();
  const about = facts(
    period(totals.start, totals.end),
    model && `${model} model`,
    window && window !== "all" && `window of ${windowLength(window)}`,
    key && `split by ${key}`,
    totals.pruned > 0 && `${count(totals.pruned, "older item")} pruned`,
  );
  fill(byId("about"), about);
  const figures = [
    ["Items", totals.items],
    ["Stories", totals.clusters],
    ["Streams", totals.streams],
  ];
  const figure = ([label, value]) => el("div", el("dt", label), el("dd", number(value)));
  fill(byId("totals"), figures.slice(0, key ? 3 : 2).map(figure));
  byId("empty").hidden = totals.items > 0;
  byId("desk").hidden = !totals.items;
  form.elements.key.hidden = !key;
  form.elements.since.hidden = !source.live || totals.clock == null;
  if (key) redraw(byId("keys"), await source.keys(), String, (key) => new Option(key));
  drawn.cursor = totals.cursor;
}

/** A menu takes any value that the address gives, so that it always shows what is applied. */
function setControl(control, value) {
  if (control.options && ![...control.options].some((option) => option.value === value)) {
    control.append(new Option(value));
  }
  if (control.value.trim() !== value) control.value = value;
}

const offerUpdate = () => (byId("update").hidden = !listOnShow().behind);

async function show() {
  const { view } = address();
  const reviewing = view === "review";
  const [list, named] = [queryString({ view, ...filters() }), namedStory()];
  const loading = [];
  if (list !== drawn.list) {
    for (const [name, value] of Object.entries(filters())) setControl(form.elements[name], value);
    document.body.classList.toggle("reviewing", reviewing);
    byId("to-stories").ariaCurrent = reviewing ? null : "page";
    byId("to-review").ariaCurrent = reviewing ? "page" : null;
    loading.push(listOnShow().reset().then(offerUpdate));
  }
  if (!named) panel.close();
  else if (named !== drawn.story) loading.push(openStory());
  Object.assign(drawn, { list, story: named });
  await Promise.all(loading);
}

/** Draws the state as it is now. `mode` is that of `Listing.update`. */
async function refresh(mode) {
  const totals = await source.totals();
  await Promise.all([listOnShow().update(mode).then(offerUpdate), panel.open && drawStory(false)]);
  await drawHeader(totals);
}

/** Whether rows that moved now would move under the reader's eyes, pointer or keyboard. */
const isReading = () =>
  panel.open ||
  scrollY > 80 ||
  !getSelection().isCollapsed ||
  document.querySelector(".steady:hover, .steady :focus-visible") !== null;

async function poll() {
  const began = performance.now();
  try {
    if (!document.hidden && !correct.busy) {
      const changed = (await source.totals()).cursor !== drawn.cursor;
      if (changed || (listOnShow().behind && !isReading()))
        await refresh(isReading() ? "hold" : "sort");
      fill(byId("status"), "Live");
      byId("status").classList.remove("lost");
    }
  } catch (error) {
    drawn.cursor = null; // so that all is drawn again when the service is back
    fill(byId("status"), `Not up to date: ${error.message}`);
    byId("status").classList.add("lost");
  }
  // A slow state is asked less often, so that an open page takes little from the writer.
  setTimeout(poll, Math.min(POLL_MILLISECONDS + 4 * (performance.now() - began), 30_000));
}

function applyFilters() {
  const chosen = Object.fromEntries(
    FILTERS.map((name) => [name, form.elements[name].value.trim()]),
  );
  go({ ...chosen, order: chosen.order === data.order ? null : chosen.order });
}

async function start() {
  document.title = `Stories in ${data.name}`;
  byId("name").textContent = data.name;
  fill(byId("left-out"), source.omissions?.().join(" "));
  const afterTyping = afterPause(applyFilters);
  form.oninput = (event) => (event.target.options ? applyFilters() : afterTyping());
  form.onsubmit = (event) => event.preventDefault();
  byId("update").onclick = () => {
    scrollTo(0, 0);
    refresh("sort");
  };
  addEventListener("click", follow);
  addEventListener("popstate", show);
  addEventListener("unhandledrejection", (event) => say(`That failed: ${event.reason.message}.`));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input") || byId("ask").open) return;
    event.preventDefault();
    (panel.open ? byId("find") : form.elements.search).focus();
  });
  try {
    show();
    await drawHeader(await source.totals());
  } finally {
    if (source.live) poll();
  }
}

start();
