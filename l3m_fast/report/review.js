// The decisions to review, each beside its alternative, with a button that mends it.

const mention = (item) =>
  own("p.headline", anchor(itemLink(item), "a", clip(itemTitle(item), 200)));

function side(caption, item, story) {
  const title = story && own("p.headline", anchor(storyLink(story), "a", storyTitle(story)));
  const about = item && el("p.facts", facts(itemFacts(item)));
  return el("div", el("p.caption", caption), item ? mention(item) : title, about);
}

const sized = (story) => `story ${story.id} (${count(story.size, "item")})`;

async function confirmMerge(story, other) {
  const titles = [story, other].map((one) => own("p", storyTitle(one)));
  if (await ask(`Merge ${sized(story)} and ${sized(other)}?`, "Merge", titles)) merge(story, other);
}

/** For each kind of doubt: its title, its columns, and the labels and actions of its buttons. */
const DOUBTS = {
  join: ({ story, other, item, link, positions }) => ({
    title: "Doubtful join",
    columns: [
      side(
        positions.length > 1
          ? `This item, and ${number(positions.length - 1)} that followed it,`
          : "This item",
        item,
      ),
      side(`joined ${sized(story)}`, link, story),
      side(
        other ? `It may belong in ${sized(other)}` : "It may be a story of its own",
        null,
        other,
      ),
    ],
    mends: [
      other && [`Move to ${other.id}`, () => move(positions, story, other)],
      ["Split off", () => move(positions, story)],
    ],
  }),
  merge: ({ story, item, link, positions }) => ({
    title: "Doubtful merge",
    columns: [
      side(`${count(positions.length, "item")}, such as`, item),
      side(`merged into ${sized(story)}`, link, story),
    ],
    mends: [["Split off", () => move(positions, story)]],
  }),
  alike: ({ story, other }) => ({
    title: "Stories that look alike",
    columns: [story, other].map((one) =>
      side(`Story ${one.id} (${count(one.size, "item")})`, null, one),
    ),
    mends: [["Merge", () => confirmMerge(story, other)]],
  }),
};

const doubtName = ({ kind, story, other, item }) =>
  JSON.stringify([kind, story.key, item?.position ?? [story.id, other.id].sort()]);

/** The doubts that the reviewer found to be right. This browser remembers the last 1,000. */
const dismissed = () => (data.writable ? JSON.parse(localStorage.getItem(data.name) ?? "[]") : []);

function dismiss(doubt) {
  localStorage.setItem(data.name, JSON.stringify([...dismissed(), doubtName(doubt)].slice(-1000)));
  return doubts.update("extend");
}

function doubtRow(doubt) {
  const { title, columns, mends } = DOUBTS[doubt.kind](doubt);
  // The second half of a double click would land on the row that has taken this one's place.
  const once = ([label, action]) => button(label, (event) => event.detail > 1 || action());
  const buttons = [...mends.filter(Boolean), ["Looks right", () => dismiss(doubt)]].map(once);
  const about = el("p.facts", facts(el("b", title), doubt.story.key));
  return el("li.doubt", about, el("div.sides", columns), data.writable && el("div.mends", buttons));
}

const doubts = new Listing("doubts", {
  step: 20,
  steady: true,
  async load(wanted) {
    const hidden = new Set(dismissed());
    const { rows, more } = await source.doubts(filters().key, wanted + hidden.size);
    const left = rows.filter((doubt) => !hidden.has(doubtName(doubt)));
    return { rows: left.slice(0, wanted), more: more || left.length > wanted };
  },
  name: doubtName,
  draw: doubtRow,
  shown: (rows) =>
    fill(
      byId("review-about"),
      rows.length ? "Those that would mend most come first." : "Nothing to review.",
    ),
});
