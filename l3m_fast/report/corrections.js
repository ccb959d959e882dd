// Merge, move, split and forget. Only a served page that is not read-only offers them.

/** Makes one correction at a time, shows its effect, and says what was done. */
async function correct(change) {
  if (correct.busy) return;
  correct.busy = true;
  say("Working…");
  let message;
  try {
    message = await change();
    tick([]);
  } catch (error) {
    message = `That failed: ${error.message}.`;
  }
  await refresh("extend").finally(() => (correct.busy = false));
  if (panel.open && !panel.contains(document.activeElement)) byId("story-scroll").focus();
  say(message);
}

const linkTo = (story) => anchor(storyLink(story), "a.jump", `story ${story.id}`);

const merge = (story, other) =>
  correct(async () => {
    const merged = await source.merge(story, other.id);
    return [
      `Merged ${story.id} and ${other.id} into `,
      linkTo({ ...story, id: merged.story }),
      ".",
    ];
  });

/** Items are named by position, since several may share an id. Without `to`, they begin a story. */
const move = (positions, from, to) =>
  correct(async () => {
    const moved = { id: (await source.move(positions, from.key, to?.id)).story, key: from.key };
    if (panel.open) stayOn(opened.story);
    const undo = button("Move back", () => move(positions, moved, from), "button.plain");
    return [`Moved ${count(positions.length, "item")} to `, linkTo(moved), ". ", undo];
  });

const forget = (positions, from) =>
  correct(async () => {
    await source.forget(positions, from.key);
    if (panel.open) stayOn(from);
    return `Forgot ${count(positions.length, "item")}.`;
  });

/** Takes the item out of the address, so that the panel does not follow it to another story. */
function stayOn(story) {
  setAddress({ ...CLOSED, story: story.id, of: story.key });
  drawn.story = namedStory();
}

/** Asks in a dialog. `content` is a part of its form; it gives that form's data, or null. */
function ask(question, verb, content) {
  const dialog = byId("ask");
  fill(byId("question"), question);
  fill(byId("choices"), content);
  fill(byId("confirm"), verb);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () =>
      resolve(dialog.returnValue ? new FormData(dialog.firstElementChild) : null);
  });
}

/** The stories that `text` finds: by number first, then by search. */
async function candidates(text, { id, key }) {
  const numbered = /^\d+$/.test(text) ? await source.story(text, key).catch(() => null) : null;
  const { rows } = await source.stories({ search: text, key, order: text ? "size" : "recent" }, 12);
  return present([numbered, rows.filter((story) => story.id !== numbered?.id)]).filter(
    (story) => story.id !== id,
  );
}

/** Lets the reader choose another story of the same stream. It gives {id}, or null. */
async function pickStory(question, verb, from) {
  const search = Object.assign(own("input"), { type: "search", value: from.terms[0] ?? "" });
  search.ariaLabel = search.placeholder = "Search, or type a story's number";
  const list = el("ul.options");
  const option = (story) => {
    const radio = Object.assign(el("input"), {
      type: "radio",
      name: "story",
      value: story.id,
      required: true,
    });
    const about = el("span.facts", facts(count(story.size, "item"), storyFacts(story)));
    return el("li", el("label", radio, el("span", own("span.headline", storyTitle(story)), about)));
  };
  const update = async () => {
    const text = search.value.trim();
    const found = await candidates(text, from);
    if (text !== search.value.trim()) return;
    fill(list, found.length ? found.map(option) : el("li.blank", "No other story matches."));
  };
  search.oninput = afterPause(update);
  const answer = ask(question, verb, [search, list]);
  search.select();
  await update();
  const id = (await answer)?.get("story");
  return id && { id: Number(id) };
}

function drawActions() {
  byId("actions").hidden = !(data.writable && opened.story);
  fill(byId("ticked"), `${number(ticked.size)} selected.`);
  fill(byId("tick-all"), ticked.size ? "Clear" : "Select all shown");
  for (const id of ["move", "split", "forget"]) byId(id).disabled = !ticked.size;
}

byId("tick-all").onclick = () =>
  tick(ticked.size ? [] : members.rows.map((row) => row.item.position));
byId("merge").onclick = async () => {
  const { story } = opened;
  const other = await pickStory(`Merge story ${story.id} with which story?`, "Merge", story);
  if (other) merge(story, other);
};
byId("move").onclick = async () => {
  const { story } = opened;
  const to = await pickStory(`Move ${count(ticked.size, "item")} to which story?`, "Move", story);
  if (to) move([...ticked], story, to);
};
byId("split").onclick = () => move([...ticked], opened.story);
byId("forget").onclick = async () => {
  const { story } = opened;
  const warning = el(
    "p",
    "Their text, author and address are erased from the state. This cannot be undone.",
  );
  if (await ask(`Forget ${count(ticked.size, "item")}?`, "Forget", warning))
    forget([...ticked], story);
};
byId("cancel").onclick = () => byId("ask").close();
