// The least certain decisions, each beside the choice that came second.

const DOUBTS = 10;

function drawReview({ doubts, totals, limits }, stories) {
  const mention = (item) =>
    own(
      "p.headline",
      stories.has(item.ref)
        ? anchor(`#story-${item.ref}/${item.position}`, "a", itemTitle(item))
        : itemTitle(item),
    );
  const choice = (label, item) => el("div", el("p.caption", label), item && mention(item));

  const row = ({ item, key, margin, link, rival }) => {
    const verb = item.link === undefined ? "Began" : "Joined";
    const [figure, unit] =
      margin === null ? [percent(item.probability), "sure"] : [margin.toFixed(3), "margin"];
    return el(
      "li.doubt",
      el("p.figure", el("b", figure), " ", unit),
      el("div", mention(item), el("p.facts", facts(item.headline && item.id, key, itemFacts(item)))),
      choice(`${verb} story ${item.cluster}${link ? ", linking to" : ""}`, link),
      rival && choice(`Passed over story ${rival.cluster}`, rival),
    );
  };

  const among = totals.items > limits.items ? ` of the latest ${number(limits.items)}` : "";
  let about = "No decision had a close rival.";
  if (doubts.length) {
    about =
      doubts[0].margin === null
        ? `The ${number(doubts.length)} with the lowest probability.`
        : `The ${number(doubts.length)}${among} whose score was nearest to another outcome.`;
    byId("doubts").append(...paged(el("ol.panel"), doubts, row, DOUBTS));
  }
  byId("review-about").textContent = about;
  byId("review").hidden = false;
}
