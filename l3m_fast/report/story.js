// The panel that shows one story and its items.

const panel = byId("story");
/** The story on show, and the item that the address names. */
let opened = { story: null, marked: null };
/** The positions of the items that are ticked for a correction. */
let ticked = new Set();

function tick(positions) {
  ticked = new Set(positions);
  for (const box of panel.querySelectorAll(".tick-box input")) box.checked = ticked.has(+box.value);
  drawActions();
}

const LONG_TEXT = 300;

/** A text that is cut if long, with a button for the rest. */
function longText(name, text, wrap = (shown) => shown) {
  const node = own(name, wrap(clip(text, LONG_TEXT)));
  let whole = false;
  const toggle = button(
    "Show all",
    () => {
      whole = !whole;
      node.classList.toggle("whole", whole);
      node.firstChild.replaceWith(wrap(whole ? text : clip(text, LONG_TEXT)));
      toggle.textContent = whole ? "Show less" : "Show all";
    },
    "button.plain",
  );
  if (text.length > LONG_TEXT) node.append(" ", toggle);
  return node;
}

function itemHeadline(item) {
  const url = item.url?.trim() ?? "";
  const link = (text) =>
    Object.assign(anchor(url, "a", text), { target: "_blank", rel: "noopener noreferrer" });
  return longText("p.headline", itemTitle(item), /^https?:\/\/\S+$/i.test(url) ? link : undefined);
}

function tickBox({ id, position }) {
  const box = Object.assign(el("input"), {
    type: "checkbox",
    value: position,
    checked: ticked.has(position),
  });
  box.ariaLabel = `Select item ${id}`;
  box.onchange = () =>
    tick(box.checked ? [...ticked, position] : [...ticked].filter((other) => other !== position));
  return el("label.tick-box", box);
}

function itemRow({ item, branch, marked }) {
  const id = el("bdi", clip(`${item.id}`, 100));
  const how =
    item.link == null ? [" joined a story"] : [" links to ", el("bdi", clip(`${item.link}`, 100))];
  const decision = Object.assign(el("span", id, item.new ? " began a story" : how), { dir: "ltr" });
  const certainty = item.probability < 1 && `${percent(item.probability)} sure`;
  const row = el(
    marked ? "li.marked" : "li",
    branch && branchLines(branch),
    data.writable && tickBox(item),
    itemHeadline(item),
    item.title?.trim() && item.text && longText("p.snippet", item.text.trim()),
    el(
      "p.facts",
      facts(
        itemFacts(item),
        decision,
        certainty,
        item.edit && "edited",
        item.cut && "cut short in this file",
      ),
    ),
  );
  return branch ? styled(row, "--lane", branch.lane) : row;
}

async function loadMembers(wanted) {
  const { story, marked } = opened;
  if (!story) return { rows: [] };
  const [search, layout] = [byId("find").value.trim(), byId("layout").value];
  const fromEnd = layout === "newest" && !search;
  const { rows: items, more } = await source.members(story, search, wanted, fromEnd);
  const isMarked = (item) => item.position === marked?.position;
  const rows = layout === "tree" ? layOut(items) : items.map((item) => ({ item }));
  if (layout === "newest") rows.reverse();
  // The item that was asked for may lie far down a long story. Then it is shown on top.
  if (marked && !search && !items.some(isMarked)) rows.unshift({ item: marked });
  const left = (story.held ?? story.size) - items.length;
  members.more.textContent = search ? "Show more" : `Show more (${number(left)} left)`;
  byId("none-found").hidden = rows.length > 0;
  return {
    rows: rows.map((row) => ({ ...row, marked: isMarked(row.item) })),
    more: fromEnd ? left > 0 : more,
  };
}

const members = new Listing("members", {
  step: 200,
  load: loadMembers,
  name: (row) => row.item.position,
  draw: itemRow,
});

function storyHead(story) {
  const aliases = clip(story.merged.join(", "), 200);
  const partial = `This file holds ${number(story.held ?? 0)} of its items: mostly the first and the last.`;
  return el(
    "div",
    Object.assign(own("h2", storyTitle(story)), { id: "story-title" }),
    terms(story),
    sources(story),
    aliases &&
      el("p.quiet", `Merged into it: ${story.merged.length > 1 ? "stories" : "story"} ${aliases}`),
    story.held < story.size && el("p.note", partial),
  );
}

/** The story and item that the address names. An item that has moved leads to where it is now. */
async function findNamed({ story: id, item, at, of: key }) {
  let marked = null;
  try {
    if (item || at) marked = await source.item(at ?? item, key, at ? "position" : "id");
  } catch (error) {
    if (!id || !error.missing) throw error;
  }
  return { story: await source.story(marked?.story ?? id, marked?.key ?? key), marked };
}

/** Loads the open story again. With `fresh`, the reader has just opened it. */
async function drawStory(fresh) {
  const [named, before] = [address(), opened.story];
  const found = await findNamed(named).catch((error) => error);
  if (queryString(named) !== queryString(address())) return; // the reader has gone elsewhere
  const failed = found instanceof Error;
  if (failed && !found.missing && !fresh) throw found;
  opened = failed ? { story: null, marked: null } : found;
  const { story } = opened;
  byId("story-body").hidden = failed;
  byId("story-missing").hidden = !failed;
  drawActions();
  if (failed) {
    fill(
      byId("story-name"),
      named.story ? `Story ${named.story}` : `Item ${named.item ?? named.at}`,
    );
    return fill(byId("story-missing"), `It cannot be shown: ${found.message}.`);
  }
  fill(byId("story-name"), facts(storyFacts(story), count(story.size, "item")));
  tinted(panel, story);
  redraw(byId("story-head"), [story], storyName, storyHead);
  if (fresh || !before) return members.reset();
  if (before.cursor === story.cursor) return;
  // New items on top must not push the rows that are being read off the end of the list.
  const readingDown = byId("layout").value === "newest" && byId("story-scroll").scrollTop > 0;
  if (readingDown) members.wanted += Math.max(0, story.size - before.size);
  return members.update();
}

/** Returns the keyboard's focus to where it was before the panel opened. */
let leavePanel = () => {};

async function openStory() {
  tick([]);
  byId("find").value = "";
  await drawStory(true);
  if (!namedStory()) return;
  if (!panel.open) {
    leavePanel = bookmark(document.activeElement);
    panel.showModal();
  }
  // With the focus here, Space and the arrows scroll. On the Close button, Space would close.
  byId("story-scroll").focus();
  byId("story-scroll").scrollTop = 0;
  panel.querySelector(".marked")?.scrollIntoView({ block: "center" });
}

panel.onclose = () => {
  if (panel.open) return;
  leavePanel();
  if (!namedStory()) return;
  if (history.state?.stepped) history.back();
  else go(CLOSED);
};

// A click counts only if it began in the panel, and as a first click. That leaves out the second
// half of a double click on a card. To close it must also begin on the backdrop, as a selection
// that is dragged out of the panel does not.
let pressed = null;
addEventListener("mousedown", (event) => event.detail === 1 && (pressed = event.target), true);
panel.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && !panel.contains(pressed)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.target === panel && pressed === panel) panel.close();
  },
  true,
);

byId("close").onclick = () => panel.close();
byId("layout").onchange = () => members.reset();
byId("find").oninput = afterPause(() => members.reset());
