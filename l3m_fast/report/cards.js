// The list of stories, as cards.

const storyName = (story) => JSON.stringify([story.key, story.id]);
const storyFacts = (story) => [`Story ${story.id}`, story.key, period(story.start, story.end)];

function terms(story) {
  const words = story.terms.filter((term) => !/^\d+$/.test(term));
  return (
    words.length > 0 &&
    el(
      "ul.terms",
      words.map((term) => own("li", clip(term, 40))),
    )
  );
}

/** The stories whose whole list of sources the reader has opened. It stays open on a redraw. */
const sourcesOpened = new Set();

/** A story's first sources, or else authors, with a button for all of them. */
function sources(story) {
  const names = story.top_sources.map((name) => clip(name, 100));
  const line = el("p.facts.sources");
  const open = async () => {
    sourcesOpened.add(storyName(story));
    const all = await source.sources(story);
    fill(line, facts(all.map(([name, items]) => `${name} (${number(items)})`)));
  };
  const click = () => open().then(() => Object.assign(line, { tabIndex: -1 }).focus());
  // Only sources are counted. Where authors stand in for them, three names may hide more.
  const rest = story.sources - names.length;
  const label = story.sources
    ? rest > 0 && `${number(rest)} more`
    : names.length > 2 && "all authors";
  fill(line, facts(names, label && button(label, click, "button.plain")));
  if (label && sourcesOpened.has(storyName(story))) open();
  return names.length > 0 && line;
}

/** The part of a matching item around the first word that was searched for. */
function excerpt(item, search) {
  const word = fold(search).match(/[\p{L}\p{N}]+/u)?.[0] ?? "";
  const text = [item.title, item.text].find((text) => text && fold(text).includes(word));
  const start = fold(text ?? "").indexOf(word) - 60;
  return clip(
    start > 0 ? text.slice(start).replace(/^\S{0,20}\s*/, "…") : (text ?? itemTitle(item)),
    200,
  );
}

function card(story) {
  const node = el(
    "li.card",
    el(
      "p.facts",
      story.growth > 0 && el("b.growth", `+${number(story.growth)}`),
      facts(el("b", count(story.size, "item")), `Story ${story.id}`, story.key),
    ),
    own("h3", anchor(storyLink(story, story.match), "a", storyTitle(story))),
    story.found &&
      story.found !== storyTitle(story) &&
      el("p.match", "Found in: ", el("bdi", story.found)),
    terms(story),
    el("div", el("p.facts", period(story.start, story.end)), sources(story)),
  );
  return tinted(node, story);
}

function growthPeriod(first) {
  if (filters().since || data.filters?.since) return "in the period";
  return first.end == null ? "in the last 1,000 items" : "in the feed's last 24 hours";
}

/** What the list shows, in words, with links for a search that may be a number or an id. */
function describeCards(stories) {
  const { search, key, order } = filters();
  const [, id] = search.match(/^(?:story |#)?(\d+)$/i) ?? [];
  const mayBeId = /^\S+$/.test(search) && (/\d/.test(search) || !stories.length);
  const link = (parts, label) => anchor(`#${queryString({ ...parts, of: key })}`, "a.jump", label);
  const growing = order === "growth" && stories.some((story) => story.growth > 0);
  fill(
    byId("found"),
    facts(
      stories.length
        ? `${cards.more.hidden ? "" : "The first "}${count(stories.length, "story", "stories")}`
        : "No story matches",
      growing && `+N is growth ${growthPeriod(stories[0])}`,
      id && link({ story: id }, `Open story ${id}`),
      mayBeId && link({ item: search }, "Open the item with this id"),
    ),
  );
}

const cards = new Listing("cards", {
  step: 24,
  steady: true,
  async load(wanted) {
    const chosen = filters();
    const { rows, more } = await source.stories(chosen, wanted);
    const withExcerpt = (story) => ({
      ...story,
      found: story.match && excerpt(story.match, chosen.search),
    });
    return { rows: rows.map(withExcerpt), more };
  },
  name: storyName,
  draw: card,
  shown(stories) {
    describeCards(stories);
    return drawTimeline(stories);
  },
});
