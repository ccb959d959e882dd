// Lists that grow on request, and can be redrawn without disturbing the reader.

const controls = (row) => [...(row?.querySelectorAll("a, button, input") ?? [])];

/** Gives a function that focuses `node` again or, if its row was redrawn or removed, its like. */
function bookmark(node) {
  const row = node.closest("[data-name]");
  if (!row) return () => node.focus({ preventScroll: true });
  const list = row.parentNode;
  const [place, control] = [[...list.children].indexOf(row), controls(row).indexOf(node)];
  return () => {
    const rows = [...list.children];
    const now = rows.find((other) => other.dataset.name === row.dataset.name) ?? rows[place];
    const found = controls(now ?? rows.at(-1));
    (found[control] ?? found[0])?.focus({ preventScroll: true });
  };
}

/** Makes `list` show `rows`. An unchanged row keeps its element, and so any selection in it. */
function redraw(list, rows, name, draw) {
  const focused = document.activeElement;
  const refocus = list.contains(focused) && bookmark(focused);
  const old = new Map([...list.children].map((node) => [node.drawnFrom, node]));
  const nodes = rows.map((row) => {
    const drawnFrom = JSON.stringify(row);
    const node = old.get(drawnFrom) ?? Object.assign(draw(row), { drawnFrom });
    node.dataset.name = name(row);
    old.delete(drawnFrom);
    return node;
  });
  for (const node of old.values()) node.remove();
  let next = list.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else list.insertBefore(node, next);
  }
  if (refocus && document.activeElement !== focused) refocus();
}

/**
 * The list in the element `id`, with its "Show more" button. `load(count)` fetches the first rows
 * as {rows, more}; `name(row)` tells rows apart; `shown(rows)` is called after each drawing.
 */
class Listing {
  rows = [];
  queue = Promise.resolve();
  /** Whether the rows on show are not those that a fresh load would give, in that order. */
  behind = false;

  constructor(id, parts) {
    Object.assign(this, { list: byId(id), wanted: parts.step }, parts);
    this.more = button("Show more", () => this.grow(), "button.more");
    this.more.hidden = true;
    this.list.after(this.more);
  }

  /** Starts again from the first page, as for a new search. */
  reset() {
    this.wanted = this.step;
    return this.update();
  }

  async grow() {
    const had = new Set(this.list.children);
    this.wanted += this.step;
    await this.update(this.steady ? "extend" : "sort");
    const added = [...this.list.children].find((node) => !had.has(node));
    if (added) Object.assign(added, { tabIndex: -1 }).focus({ preventScroll: true });
  }

  /**
   * Loads the rows again. With "sort" they take their true order. With "extend" the rows on show
   * keep their order, and new ones follow. With "hold" no row comes, goes or moves.
   */
  update(mode = "sort") {
    // One load at a time, so that a slow answer cannot replace a later one.
    return (this.queue = this.queue.catch(() => {}).then(() => this.reload(mode)));
  }

  async reload(mode) {
    const { rows, more } = await this.load(this.wanted);
    const fresh = new Map(rows.map((row) => [this.name(row), row]));
    const inPlace = this.rows.map((row) => fresh.get(this.name(row)) ?? (mode === "hold" && row));
    if (mode === "sort" || !inPlace.length) this.rows = rows;
    else this.rows = mode === "hold" ? inPlace : [...new Set([...present(inPlace), ...rows])];
    this.behind = this.rows.length !== rows.length || this.rows.some((row, at) => row !== rows[at]);
    redraw(this.list, this.rows, this.name, this.draw);
    this.more.hidden = !more;
    await this.shown?.(this.rows);
  }
}
