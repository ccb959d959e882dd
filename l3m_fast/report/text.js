// Elements and wording. Users' text reaches the page only as text nodes, through `el`.

const byId = (id) => document.getElementById(id);
const present = (parts) => parts.flat().filter((part) => part || part === 0);

/** el("p.quiet", ...children): strings become text, and absent children are dropped. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...present(children));
  return node;
}

/** An element for users' text, which runs in its own direction. */
const own = (name, ...children) => Object.assign(el(name, ...children), { dir: "auto" });
const anchor = (href, name, ...children) => Object.assign(el(name, ...children), { href });
const facts = (...parts) => present(parts).map((part) => el("span", el("bdi", part)));

/** A list that grows by `step` rows at the press of a button, so that long ones open at once. */
function paged(list, rows, draw, step, first = step) {
  const more = el("button.more");
  const grow = (count) => {
    const start = list.children.length;
    for (const row of rows.slice(start, start + count)) list.append(draw(row));
    const left = rows.length - list.children.length;
    more.hidden = !left;
    more.textContent = `Show more (${number(left)} left)`;
    return list.children[start];
  };
  more.onclick = () => {
    const row = grow(step);
    (row.querySelector("a") ?? Object.assign(row, { tabIndex: -1 })).focus();
  };
  grow(first);
  return [list, more];
}

const number = (value) => value.toLocaleString("en");
const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
const percent = (probability) => `${Math.floor(100 * probability + 1e-6)}%`;
const storyTitle = (story) => story.headline ?? `Story ${story.cluster}`;
const itemTitle = (item) => item.headline ?? `Item ${item.id}`;

/** For search: without case or accents. */
const fold = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replaceAll("đ", "d");

const DAY = 86400;
const dates = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (seconds) => format.format(1000 * seconds);
};
const monthOf = dates({ month: "short", year: "numeric" });
const dayOf = dates({ day: "numeric", month: "short" });
const dateOf = dates({ day: "numeric", month: "short", year: "numeric" });
const clockOf = dates({ timeStyle: "short" });
const secondOf = dates({ timeStyle: "medium" });

/** Midnight exactly is nearly always a date that came without a time. */
const moment = (time) => (time % DAY ? `${dateOf(time)}, ${clockOf(time)}` : dateOf(time));

function period(start, end) {
  if (start == null) return null;
  if (moment(start) === moment(end)) return moment(start);
  if (dateOf(start) === dateOf(end)) return `${dateOf(start)}, ${clockOf(start)}–${clockOf(end)}`;
  const sameYear = dateOf(start).slice(-4) === dateOf(end).slice(-4);
  return `${sameYear ? dayOf(start) : dateOf(start)} – ${dateOf(end)}`;
}
