// The first stories of the list against time: a row each, with a dot for each step's items.

const TIMELINE_ROWS = 8;
const STEPS = 100;
const TICKS = 6;
const CLOCK_STEPS = [1, 5, 15, 60, 300, 900, 1800, 3600, 10800, 21600, 43200];
const DAY_STEPS = [1, 2, 4, 7, 14].map((days) => days * DAY);

function multiples(start, end, step) {
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, at) => (first + at) * step);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

/** Round places on the axis, as [value, label]. */
function ticks(dated, start, end) {
  const least = (end - start) / TICKS;
  if (!dated) return multiples(start, end, roundStep(least)).map((at) => [at, number(at)]);
  const step = [...CLOCK_STEPS, ...DAY_STEPS].find((step) => step >= least);
  if (step) {
    const label = (time) => (time % DAY ? (step < 60 ? secondOf : clockOf) : dayOf)(time);
    return multiples(start, end, step).map((time) => [time, label(time)]);
  }
  const month = (time) => {
    const date = new Date(1000 * time);
    return 12 * date.getUTCFullYear() + date.getUTCMonth();
  };
  const months = least / (30 * DAY);
  const stride = [1, 2, 3, 6].find((stride) => stride >= months) ?? 12 * roundStep(months / 12);
  return multiples(month(start - 1) + 1, month(end), stride)
    .map((at) => new Date(0).setUTCFullYear(0, at) / 1000)
    .map((time) => [time, monthOf(time)]);
}

const placed = (name, fraction, ...children) =>
  styled(el(name, ...children), "left", `${100 * fraction}%`);

/** Each story's activity comes in steps of its own. This counts it in the steps of the shared axis. */
function restep(activity, start, end) {
  const counts = Array(STEPS + 1).fill(0);
  activity.counts.forEach((items, step, all) => {
    const at =
      activity.start + ((activity.end - activity.start) * step) / Math.max(all.length - 1, 1);
    counts[Math.round((STEPS * (at - start)) / (end - start))] += items;
  });
  return counts;
}

function timelineRow({ story, counts, most, rules }) {
  const [first, last] = [counts.findIndex(Boolean), counts.findLastIndex(Boolean)];
  const life = styled(
    placed("i.life", first / STEPS),
    "width",
    `${(100 * (last - first)) / STEPS}%`,
  );
  const dots = counts.map((items, step) => {
    const radius = Math.max(3, Math.round(12 * Math.sqrt(items / most)));
    const dot = items > 0 && styled(placed("i.dot", step / STEPS), "width", `${2 * radius}px`);
    return dot && Object.assign(dot, { title: count(items, "item") });
  });
  const title = Object.assign(own("span.label", storyTitle(story)), { title: storyTitle(story) });
  const size = el("span.size", number(story.size), el("span.unseen", " items"));
  const track = el(
    "span.track",
    rules.map((x) => placed("i.rule", x)),
    life,
    dots,
  );
  return tinted(el("li", anchor(storyLink(story), "a.row", title, size, track)), story);
}

async function drawTimeline(listed) {
  const stories = listed.filter((story) => story.size > 1).slice(0, TIMELINE_ROWS);
  // A story that is being held in the list may be gone from the state.
  const asked = await Promise.allSettled(stories.map((story) => source.activity(story)));
  const all = stories
    .map((story, at) => ({ story, ...asked[at].value }))
    .filter((row) => row.counts);
  const dated = all.filter((row) => row.dated).length > all.length / 2;
  const rows = all.filter((row) => row.dated === dated);
  const start = Math.min(...rows.map((row) => row.start));
  const end = Math.max(...rows.map((row) => row.end));
  byId("timeline").hidden = !(start < end);
  if (!(start < end)) return;
  const marks = ticks(dated, start, end).map(([at, label]) => [
    (at - start) / (end - start),
    label,
  ]);
  const counts = rows.map((row) => restep(row, start, end));
  const [most, rules] = [Math.max(...counts.flat(), 6), marks.map(([x]) => x)];
  const drawn = rows.map(({ story }, at) => ({ story, counts: counts[at], most, rules }));
  redraw(byId("chart"), drawn, (row) => storyName(row.story), timelineRow);
  fill(
    byId("axis"),
    el("span.quiet", dated ? "When the items appeared" : "The items, by their place in the stream"),
    el(
      "span.track",
      marks.map(([x, label]) => placed("span.tick", x, label)),
    ),
  );
}
