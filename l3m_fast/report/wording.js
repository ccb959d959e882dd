// Numbers, dates and titles in words.

const number = (value) => value.toLocaleString("en");
const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
const percent = (probability) => `${Math.floor(100 * probability + 1e-6)}%`;
/** It never leaves half of an emoji at the cut. */
const clip = (text, most) =>
  text.length > most ? `${text.slice(0, most).replace(/[\s\ud800-\udbff]+$/, "")}…` : text;
const storyTitle = (story) => clip(story.headline || `Story ${story.id}`, 200);
const itemTitle = (item) => item.title?.trim() || item.text?.trim() || `Item ${item.id}`;
const itemFacts = (item) => [item.source, item.author, item.time != null && moment(item.time)];

const SPELLINGS = {
  ł: "l",
  ø: "o",
  đ: "d",
  ð: "d",
  ħ: "h",
  ı: "i",
  æ: "ae",
  œ: "oe",
  þ: "th",
  ß: "ss",
  ς: "σ",
};
const ACCENTS =
  /[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]/g;

/** Text without case or accents, as the state's own search sees it. */
const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(/[^ -~]/g, (c) => SPELLINGS[c] ?? c);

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

/** A window is a count of items, or seconds such as "3600s". */
function windowLength(window) {
  if (typeof window === "number") return count(window, "item");
  const seconds = parseFloat(window);
  const units = [
    [DAY, "day"],
    [3600, "hour"],
    [60, "minute"],
  ];
  const [length, unit] = units.find(([length]) => seconds % length === 0) ?? [1, "second"];
  return count(seconds / length, unit);
}
