// A story as a tree: each item under the earlier item that it links to.

const INDENTS = 3;

/** The items as nodes, latest first. One whose link is not among the items is a root. */
function nodesOf(items) {
  const latest = new Map();
  const nodes = items
    .toSorted((a, b) => a.position - b.position)
    .map((item) => {
      const parent = item.link == null ? undefined : latest.get(`${item.link}`);
      const node = { item, parent, children: [], weight: 1, height: 0 };
      latest.set(`${item.id}`, node);
      return node;
    });
  for (const node of nodes.reverse()) {
    if (!node.parent) continue;
    node.parent.children.push(node);
    node.parent.weight += node.weight;
    node.parent.height = Math.max(node.parent.height, node.height + 1);
  }
  return nodes;
}

/**
 * Rows in depth-first order, without recursion. A row's `lane` is its indent, `from` its parent's
 * lane, and `rails` the lanes whose lines pass it on their way down. A node's largest child keeps
 * the node's lane if more than INDENTS levels hang below. So a chain runs straight down, and
 * n items take about log2(n) + INDENTS lanes at most.
 */
function layOut(items) {
  const roots = nodesOf(items).filter((node) => !node.parent);
  const stack = roots.map((node) => ({ node, lane: 0, from: null, rails: [] }));
  const rows = [];
  while (stack.length) {
    const { node, lane, from, rails } = stack.pop();
    rows.push({ item: node.item, branch: { lane, from, rails, goesOn: node.children.length > 0 } });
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

const inLane = (name, lane) => styled(el(name), "--lane", lane);

/** The lines and the dot that place a row in the tree. */
const branchLines = ({ lane, from, rails, goesOn }) => [
  ...rails.map((rail) => inLane("i.rail", rail)),
  from !== null && inLane(from === lane ? "i.rail.above" : "i.elbow", from),
  goesOn && el("i.rail.below"),
  el(from === null ? "i.node.root" : "i.node"),
];
