// The offline page's data: the functions of served.js, answered from what the file holds.

const UNSPACED =
  /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}ー]/gu;
/** The words of a text, each after a space. In scripts without spaces, each letter is a word. */
const words = (text) =>
  ` ${(
    fold(text)
      .replace(UNSPACED, " $& ")
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? []
  ).join(" ")}`;
const itemWords = new WeakMap();

/** A test of whether an item holds every word, "quoted phrase" and prefix* of a search. */
function matcher(search) {
  const parts = search.replace(/[“”„«»]/g, '"').match(/"[^"]*"\*?|[^\s"]+/g) ?? [];
  const needles = parts.map((part) => words(part) + (part.endsWith("*") ? "" : " "));
  const wanted = needles.filter((needle) => needle.trim());
  return (item) => {
    const title = item.searched_title ?? item.title ?? "";
    if (!itemWords.has(item)) itemWords.set(item, `${words(title)} ${words(item.text ?? "")} `);
    return wanted.length > 0 && wanted.every((needle) => itemWords.get(item).includes(needle));
  };
}

const ORDERS = {
  size: (a, b) => b.size - a.size || b.last - a.last,
  recent: (a, b) => b.last - a.last,
  growth: (a, b) => (b.growth ?? 0) - (a.growth ?? 0) || b.last - a.last,
};
const head = (rows, wanted) => ({ rows: rows.slice(0, wanted), more: rows.length > wanted });
const inStream = (key) => data.stories.filter((story) => !key || `${story.key}` === `${key}`);
const whole = ({ id, key }) => data.stories.find((story) => story.id === id && story.key === key);
const summary = ({ members, activity, all_sources, ...story }) => ({
  ...story,
  held: members.length,
});

function need(found) {
  if (found) return found;
  throw Object.assign(new Error("this file does not hold it"), { missing: true });
}

const source = {
  live: false,
  totals: () => data.totals,
  settings: () => data.settings,
  keys: () => [...new Set(present(data.stories.map((story) => story.key)))],
  stories({ search, key, order, min_size, min_sources }, wanted) {
    const matches = matcher(search);
    const rows = inStream(key)
      .filter((story) => story.size >= min_size && story.sources >= min_sources)
      .map((story) => ({ ...summary(story), match: search && story.members.find(matches) }))
      .filter((story) => !search || story.match)
      .map((story) => (order === "growth" ? story : { ...story, growth: null }));
    return head(rows.sort(ORDERS[order]), wanted);
  },
  doubts: (key, wanted) =>
    head(
      data.doubts.filter(({ story }) => !key || `${story.key}` === key),
      wanted,
    ),
  story: (id, key) =>
    summary(need(inStream(key).find((story) => story.id === +id || story.merged.includes(+id)))),
  item: (name, key, by) =>
    need(
      inStream(key)
        .flatMap((story) => story.members)
        .findLast((item) => `${item[by]}` === name),
    ),
  activity: (story) => whole(story).activity,
  sources: (story) => whole(story).all_sources,
  members(story, search, wanted, fromEnd) {
    const rows = search ? whole(story).members.filter(matcher(search)) : whole(story).members;
    return head(fromEnd ? rows.slice(-wanted) : rows, wanted);
  },
  omissions,
};

/** Says which stories, items and text of the state are not in this file. */
function omissions() {
  const members = data.stories.flatMap((story) => story.members);
  const missing = data.stories.reduce((sum, story) => sum + story.size, 0) - members.length;
  const cut = members.filter((item) => item.cut).length;
  const options = Object.entries(data.filters).map(
    ([name, value]) => `--${name.replace("_", "-")} ${value}`,
  );
  const held = `${number(data.stories.length)} of ${count(data.totals.clusters, "story", "stories")}`;
  return present([
    options.length > 0 && `Made with ${options.join(" ")}.`,
    data.stories.length < data.totals.clusters && `This file holds ${held}.`,
    missing > 0 && `It leaves out ${count(missing, "item")} of its longest stories.`,
    cut > 0 && `It cuts ${count(cut, "long text")} short.`,
    (!data.complete || missing > 0 || cut > 0) &&
      "Search sees only what it holds. For the rest, use the filters of l3m report, or l3m serve.",
  ]);
}
