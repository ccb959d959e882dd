// The largest stories against time: a row each, with a dot for the items of each step.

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
function ticks({ dated, span: [start, end] }) {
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

function placed(name, fraction, ...children) {
  const node = el(name, ...children);
  node.style.left = `${100 * fraction}%`;
  return node;
}

function drawTimeline({ timeline, stories }) {
  const [start, end] = timeline.span;
  const marks = ticks(timeline).map(([at, label]) => [(at - start) / (end - start), label]);
  const most = Math.max(...timeline.rows.flat(), 6);
  const rows = timeline.rows.map((counts, row) => {
    const story = stories[row];
    const at = (bin) => bin / (counts.length - 1);
    const [first, last] = [counts.findIndex(Boolean), counts.findLastIndex(Boolean)];
    const life = first >= 0 && placed("i.life", at(first));
    if (life) life.style.width = `${100 * at(last - first)}%`;
    const dots = counts.map((items, bin) => {
      if (!items) return null;
      const dot = placed("i.dot", at(bin));
      const radius = 12 * Math.sqrt(items / most);
      dot.style.width = dot.style.height = `${2 * Math.max(3, Math.round(radius))}px`;
      dot.title = count(items, "item");
      return dot;
    });
    const title = Object.assign(own("span.label", storyTitle(story)), { title: storyTitle(story) });
    const track = el("span.track", marks.map(([x]) => placed("i.rule", x)), life, dots);
    const size = el("span.size", number(story.size), el("span.unseen", " items"));
    return tinted(anchor(`#story-${story.ref}`, "a.row", title, size, track), story);
  });
  const axis = el("span.track", marks.map(([x, label]) => placed("span.tick", x, label)));
  byId("chart").append(...rows, Object.assign(el("div.row.axis", axis), { ariaHidden: "true" }));
  const outside = ` Not drawn: ${count(timeline.outside, "item")} with no date or a far one.`;
  byId("timeline-about").textContent =
    (timeline.dated ? "When their items appeared." : "Their items, in order of arrival.") +
    (timeline.outside ? outside : "");
  byId("timeline").hidden = false;
}
