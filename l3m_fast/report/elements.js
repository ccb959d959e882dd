// Building blocks. Users' text reaches the page only as text nodes, through `el`.

const byId = (id) => document.getElementById(id);
const present = (parts) => parts.flat().filter((part) => part || part === 0);

/** Long whole-number ids become text first. JavaScript would round them into other items' ids. */
const parse = (json) => JSON.parse(json.replace(/([{,]"(?:id|link|key)":)(-?\d{16,})/g, '$1"$2"'));
const data = parse(byId("data").textContent);

/** el("p.quiet", ...children): strings become text, and absent children are dropped. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...present(children));
  return node;
}

const fill = (node, ...children) => node.replaceChildren(...present(children));

/** An element for users' text, which may run from right to left. */
const own = (name, ...children) => Object.assign(el(name, ...children), { dir: "auto" });
const anchor = (href, name, ...children) => Object.assign(el(name, ...children), { href });
const facts = (...parts) => present(parts).map((part) => el("span", el("bdi", part)));

function button(label, action, name = "button") {
  return Object.assign(el(name, label), { type: "button", onclick: action });
}

function styled(node, property, value) {
  node.style.setProperty(property, value);
  return node;
}

/** A story keeps its colour in the timeline, on its card and in its panel. */
const tinted = (node, story) => styled(node, "--hue", (250 + 137.5 * story.id) % 360);

/** Runs `action` once the reader has paused in typing. */
function afterPause(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 200);
  };
}

/** Shows a message for a while. It goes inside an open dialog, which would otherwise cover it. */
function say(...message) {
  const node = byId("message");
  (document.querySelector("dialog[open]") ?? document.body).append(node);
  fill(node, ...message);
  clearTimeout(say.timer);
  say.timer = setTimeout(() => fill(node), 10_000);
}
