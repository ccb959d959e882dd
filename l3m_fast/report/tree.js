// One story's items, each under the earlier item that it links to.

const ROWS = 200;
const INDENTS = 3;

/**
 * Rows in depth-first order, without recursion. A node's largest child keeps the node's lane if
 * more than INDENTS levels hang below, so a chain runs straight down, and n items take about
 * log2(n) + INDENTS lanes at most. `rails` are the lanes whose lines pass a row on their way down.
 */
function layOut(items) {
  const nodes = items.map((item) => ({ item, children: [], weight: 1, height: 0 }));
  for (const node of nodes.toReversed()) {
    const parent = nodes[node.item.parent];
    if (!parent) continue;
    parent.children.push(node);
    parent.weight += node.weight;
    parent.height = Math.max(parent.height, node.height + 1);
  }
  const roots = nodes.filter((node) => node.item.parent === null);
  const stack = roots.reverse().map((node) => ({ node, lane: 0, from: null, rails: [] }));
  const rows = [];
  while (stack.length) {
    const row = stack.pop();
    const { node, lane, rails } = row;
    rows.push(row);
    const trunk =
      node.height > INDENTS && node.children.reduce((a, b) => (b.weight > a.weight ? b : a));
    if (trunk) stack.push({ node: trunk, lane, from: lane, rails });
    // Children are held latest first, so the one that is pushed first is drawn last.
    node.children
      .filter((child) => child !== trunk)
      .forEach((child, at) => {
        const passing = trunk || at ? [...rails, lane] : rails;
        stack.push({ node: child, lane: lane + 1, from: lane, rails: passing });
      });
  }
  return rows;
}

function inLane(name, lane) {
  const node = el(name);
  node.style.setProperty("--lane", lane);
  return node;
}

function itemHeadline(item) {
  if (!item.url) return own("p.headline", itemTitle(item));
  const link = anchor(item.url, "a", itemTitle(item));
  return own("p.headline", Object.assign(link, { target: "_blank", rel: "noopener noreferrer" }));
}

const itemFacts = (item) => [item.source, item.author, item.time != null && moment(item.time)];

function treeRow({ node: { item, children }, lane, from, rails }, marked) {
  const absent = item.parent === null ? " (not shown)" : "";
  const decision =
    item.link === undefined
      ? el("span", el("bdi", item.id), " began the story")
      : el("span", el("bdi", item.id), " links to ", el("bdi", item.link), absent);
  decision.dir = "ltr";
  const certainty = item.probability < 1 && `${percent(item.probability)} sure`;
  const row = inLane(marked.has(item) ? "li.marked" : "li", lane);
  row.append(
    ...present([
      rails.map((rail) => inLane("i.rail", rail)),
      from !== null && inLane(from === lane ? "i.rail.above" : "i.elbow", from),
      children.length > 0 && el("i.rail.below"),
      el(item.link === undefined ? "i.node.root" : "i.node"),
      itemHeadline(item),
      item.text && own("p.snippet", item.text),
      el("p.facts", facts(itemFacts(item), decision, certainty)),
    ]),
  );
  return row;
}

/** Fills the dialog, with the item at `position` marked, or else those that the search found. */
function drawStory(story, position) {
  const asked = story.items.filter((item) => item.position === position);
  const marked = new Set(asked.length ? asked : matching(story, searchWords()));
  const rows = layOut(story.items);
  const first = ROWS + Math.max(0, rows.findIndex((row) => marked.has(row.node.item)));
  const partial =
    story.items.length < story.size &&
    `Showing ${number(story.items.length)} of ${count(story.size, "item")}: ` +
      "the first, the latest and any up for review.";
  const name = facts(`Story ${story.cluster}`, story.key, count(story.size, "item"), extent(story));
  byId("story-name").replaceChildren(...name);
  byId("story-body").replaceChildren(
    ...present([
      Object.assign(own("h2", storyTitle(story)), { id: "story-title" }),
      terms(story),
      sources(story, 6 * SOURCES),
      partial && el("p.note", partial),
      paged(el("ol.tree"), rows, (row) => treeRow(row, marked), ROWS, first),
    ]),
  );
  tinted(byId("story"), story);
}
