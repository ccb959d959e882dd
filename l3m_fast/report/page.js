// Puts the page together, and opens the story that the address names.

/** A window is a count of items, or seconds such as "3600s". */
function windowLength(window) {
  if (typeof window === "number") return count(window, "item");
  const seconds = parseFloat(window);
  const units = [[DAY, "day"], [3600, "hour"], [60, "minute"]];
  const [length, unit] = units.find(([length]) => seconds % length === 0) ?? [1, "second"];
  return count(seconds / length, unit);
}

function drawHeader({ name, model, window, keyField, span, totals }) {
  document.title = `Stories in ${name}`;
  byId("name").textContent = name;
  byId("about").append(
    ...facts(
      span && period(...span),
      model && `${model} model`,
      window && `window of ${windowLength(window)}`,
      keyField && `split by ${keyField}`,
    ),
  );
  const figures = [
    ["Items", totals.items],
    ["Stories", totals.clusters],
    ["With 2+ items", totals.clusters - totals.single],
    keyField && ["Streams", totals.streams],
  ];
  for (const [label, value] of figures.filter(Boolean)) {
    byId("totals").append(el("div", el("dt", label), el("dd", number(value))));
  }
}

function drawOmissions({ stories, totals, limits }) {
  const items = stories.reduce((sum, story) => sum + story.items.length, 0);
  const notes = present([
    stories.length < totals.clusters &&
      `This page holds ${number(stories.length)} of ${number(totals.clusters)} stories: the ` +
        `${limits.largest} largest, the ${limits.latest} latest to grow, and those up for review.`,
    items < totals.items &&
      `The page leaves out ${number(totals.items - items)} of ${number(totals.items)} items. ` +
        "They count in sizes and time spans, but not in search, sources or trees.",
    totals.pruned > 0 && `Pruned from the state, and not counted: ${count(totals.pruned, "older item")}.`,
  ]);
  Object.assign(byId("left-out"), { textContent: notes.join(" "), hidden: !notes.length });
}

/** A story has an address, so it survives a reload and the Back button closes it. */
function followAddress(stories) {
  const dialog = byId("story");
  let cameFromPage = false;
  const named = () => location.hash.match(/^#story-(\d+-\d+)(?:\/(\d+))?$/) ?? [];
  const show = () => {
    const [, ref, position] = named();
    if (!stories.has(ref)) return dialog.close();
    drawStory(stories.get(ref), Number(position));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
    dialog.querySelector(".marked")?.scrollIntoView({ block: "center" });
  };
  addEventListener("hashchange", () => {
    cameFromPage = true;
    show();
  });
  dialog.onclose = () => {
    if (dialog.open || !stories.has(named()[1])) return;
    if (cameFromPage) history.back();
    else history.replaceState(null, "", location.href.split("#")[0]);
  };
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  show();
}

function start(data) {
  data.stories.forEach((story, rank) => (story.rank = rank));
  const stories = new Map(data.stories.map((story) => [story.ref, story]));
  drawHeader(data);
  drawOmissions(data);
  byId("empty").hidden = stories.size > 0;
  if (!stories.size) return;
  if (data.timeline) drawTimeline(data);
  drawCards(data);
  drawReview(data, stories);
  followAddress(stories);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || byId("story").open) return;
    event.preventDefault();
    byId("search").focus();
  });
}

start(JSON.parse(byId("data").textContent));
