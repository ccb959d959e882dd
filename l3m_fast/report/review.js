// The decisions to review, each beside its alternative, with a button that mends it.

const mention = (item) =>
  own("p.headline", anchor(itemLink(item), "a", clip(itemTitle(item), 200)));

function side(caption, item, story) {
  const title = story && own("p.headline", anchor(storyLink(story), "a", storyTitle(story)));
  const about = item && el("p.facts", facts(itemFacts(item)));
  return el("div", el("p.caption", caption), item ? mention(item) : title, about);
}

const sized = (story) => `story ${story.id} (${count(story.size, "item")})`;

/** For each kind of doubt: its title, its columns, and the label and action of its button. */
const DOUBTS = {
  join: ({ story, other, item, link, items }) => [
    "Doubtful join",
    [
      side(
        items.length > 1 ? `This item, followed by ${number(items.length - 1)} more` : "This item",
        item,
      ),
      side(`joined ${sized(story)}`, link, story),
      side(other ? `and not ${sized(other)}` : "and did not begin a new story", null, other),
    ],
    other ? `Move to ${other.id}` : "Split off",
    () => move(items, story, other),
  ],
  merge: ({ story, item, link, items }) => [
    "Doubtful merge",
    [
      side(`${count(items.length, "item")}, such as`, item),
      side(`merged into ${sized(story)}`, link, story),
    ],
    "Split off",
    () => move(items, story),
  ],
  alike: ({ story, other }) => [
    "Stories that look alike",
    [
      side(`This is ${sized(story)}`, null, story),
      side(`and this is ${sized(other)}`, null, other),
    ],
    "Merge",
    () => merge(story, other),
  ],
};

function doubtRow(doubt) {
  const [title, columns, label, mend] = DOUBTS[doubt.kind](doubt);
  const about = el("p.facts", facts(el("b", title), doubt.story.key));
  const act = data.writable && button(label, (event) => event.detail > 1 || mend());
  return el("li.doubt", about, el("div.sides", columns), act);
}

const doubts = new Listing("doubts", {
  step: 20,
  steady: true,
  load: (wanted) => source.doubts(filters().key, wanted),
  name: ({ kind, story, other, item }) =>
    JSON.stringify([kind, story.key, item?.id ?? [story.id, other?.id]]),
  draw: doubtRow,
  shown(rows) {
    fill(
      byId("review-about"),
      rows.length ? "Those that would mend most come first." : "Nothing to review.",
    );
  },
});
