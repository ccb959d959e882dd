// Story cards, with search and sorting.

const CARDS = 24;
const SOURCES = 2;

const lowest = (story) => story.items.reduce((low, item) => Math.min(low, item.probability), 1);
const descending = (a, b) => (a < b) - (a > b);
const ORDERS = {
  size: (a, b) => b.size - a.size,
  latest: (a, b) => descending(a.end ?? -Infinity, b.end ?? -Infinity) || b.last - a.last,
  earliest: (a, b) => descending(b.start ?? Infinity, a.start ?? Infinity) || a.first - b.first,
  doubt: (a, b) => lowest(a) - lowest(b),
};

/** A story keeps its colour in the timeline, on its card and in its tree. */
function tinted(node, story) {
  node.style.setProperty("--hue", (250 + 137.5 * story.rank) % 360);
  return node;
}

const searchWords = () => fold(byId("search").value).split(/\s+/).filter(Boolean);
const holds = (text, words) => words.every((word) => text.includes(word));
const itemText = (item) =>
  (item.folded ??= fold([item.headline, item.text, item.source, item.author, item.id].join("\n")));
const storyText = (story) =>
  (story.folded ??=
    fold([`story ${story.cluster}`, story.headline, story.key, ...story.terms, ""].join("\n")) +
    story.items.map(itemText).join("\n"));
const matching = (story, words) =>
  words.length ? story.items.filter((item) => holds(itemText(item), words)) : [];

const terms = (story) =>
  story.terms.length > 0 && el("ul.terms", story.terms.map((term) => own("li", term)));

function sources(story, most) {
  const rest = story.sources.length - most;
  const partial = story.items.length < story.size;
  const more = rest > 0 ? `${number(rest)}${partial ? "+" : ""} more` : null;
  return story.sources.length > 0 && el("p.facts", facts(story.sources.slice(0, most), more));
}

function extent(story) {
  const [first, last] = [story.first + 1, story.last + 1].map(number);
  const arrivals = first === last ? `arrival ${first}` : `arrivals ${first} – ${last}`;
  return period(story.start, story.end) ?? arrivals;
}

function card(story, words) {
  const [match] = holds(fold(storyTitle(story)), words) ? [] : matching(story, words);
  const size = el("b", count(story.size, "item"));
  const node = el(
    "li.card",
    el("p.facts", facts(size, extent(story), story.key)),
    own("h3", anchor(`#story-${story.ref}`, "a", storyTitle(story))),
    match && el("p.match", "Found in: ", el("bdi", itemTitle(match))),
    terms(story),
    sources(story, SOURCES),
  );
  return tinted(node, story);
}

function drawCards({ stories, totals }) {
  const keys = [...new Set(present(stories.map((story) => story.key)))];
  keys.sort(new Intl.Collator("en", { numeric: true }).compare);
  for (const key of keys) byId("key").append(new Option(key, key));
  byId("key").hidden = keys.length < 2;

  const update = () => {
    const [words, key] = [searchWords(), byId("key").value];
    const found = stories
      .filter((story) => !key || story.key === key)
      .filter((story) => !words.length || holds(storyText(story), words))
      .sort(ORDERS[byId("sort").value]);
    const all = count(stories.length, "story", "stories");
    const scope = stories.length < totals.clusters ? `${all} on this page` : all;
    byId("found").textContent = words.length || key ? `${number(found.length)} of ${scope}` : scope;
    byId("cards").replaceChildren(
      ...paged(el("ul.cards"), found, (story) => card(story, words), CARDS),
      found.length ? "" : el("p.blank", "No story on this page matches."),
    );
  };
  for (const id of ["search", "key", "sort"]) byId(id).oninput = update;
  update();
  byId("stories").hidden = false;
}
