// The address holds all that is on show, so a reload, Back or a shared link shows the same.
// After its "#": view, the filters, and for an open story: story, of (its key), and an item
// to mark in it, either by id (item) or by position (at).

const FILTERS = ["search", "key", "order", "since", "min_size", "min_sources"];
const CLOSED = { story: null, item: null, at: null, of: null };

const fromHash = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const address = () => fromHash(location.hash);
const filled = (parts) => Object.entries(parts).filter(([, value]) => (value ?? "") !== "");
const queryString = (parts) => new URLSearchParams(filled(parts)).toString();

/** The part of the address that names an open story. It is empty if there is none. */
function namedStory() {
  const { story, item, at, of } = address();
  return story || item || at ? queryString({ story, item, at, of }) : "";
}

function filters() {
  const now = { order: data.order, ...address() };
  return Object.fromEntries(FILTERS.map((name) => [name, now[name] ?? ""]));
}

/** Links that open a story. `follow` adds the filters that are on show. */
const storyLink = (story, item) =>
  `#${queryString({ story: story.id, of: story.key, at: item?.position })}`;
const itemLink = (item) => storyLink({ id: item.story, key: item.key }, item);

/** Changes parts of the address. With `step`, Back undoes the change. */
function setAddress(changes, step) {
  const hash = queryString({ ...address(), ...changes });
  const url = location.pathname + location.search + (hash && `#${hash}`);
  if (step) history.pushState({ stepped: true }, "", url);
  else history.replaceState(history.state, "", url);
}

function go(changes, step) {
  setAddress(changes, step);
  return show();
}

/** Follows the page's own links. Left to the browser, they would drop the keyboard's focus. */
function follow(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.focus({ preventScroll: true }); // Safari does not focus a link on a click
  go({ ...CLOSED, ...fromHash(link.hash) }, !namedStory());
}
