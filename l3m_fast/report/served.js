// The served page's data: each function is a request to the service.

const LONGEST_PAGE = 1000;

async function request(path, query = {}, method = "GET", body = undefined) {
  // Relative, to work behind a proxy; and without any password in the address, which fetch refuses.
  const url = new URL(`${path}?${queryString(query)}`, location.origin + location.pathname);
  const reply = await fetch(url, { method, body: JSON.stringify(body) }).catch(() => {
    throw new Error("the service does not answer");
  });
  const text = await reply.text();
  if (reply.ok) return parse(text);
  const why = text.startsWith("{") ? parse(text).error : `the service answered ${reply.status}`;
  throw Object.assign(new Error(why), { missing: reply.status === 404 });
}

/** `wanted` rows of the list `name`, from as many pages as that takes. */
async function pages(path, name, query, wanted, offset = 0) {
  const rows = [];
  while (offset !== null && rows.length < wanted) {
    const limit = Math.min(wanted - rows.length, LONGEST_PAGE);
    const page = await request(path, { ...query, limit, offset });
    rows.push(...page[name]);
    offset = page.next;
  }
  return { rows, more: offset !== null };
}

const source = {
  live: true,
  totals: () => request("totals"),
  settings: () => request("settings"),
  keys: async () => (await request("keys")).keys,
  stories: (filters, wanted) => pages("clusters", "clusters", filters, wanted),
  doubts: (key, wanted) => pages("review", "doubts", { key }, wanted),
  story: (id, key) => request(`clusters/${encodeURIComponent(id)}`, { key, limit: 1 }),
  item: (name, key, by) => request(`items/${encodeURIComponent(name)}`, { key, by }),
  activity: ({ id, key }) => request(`clusters/${id}/activity`, { key }),
  sources: async ({ id, key }) => (await request(`clusters/${id}/sources`, { key })).sources,
  /** Members in order of time: the first `wanted`, or with `fromEnd` the last. */
  members({ id, key, size }, search, wanted, fromEnd) {
    const offset = fromEnd ? Math.max(0, size - wanted) : 0;
    return pages(`clusters/${id}`, "members", { key, search, order: "time" }, wanted, offset);
  },

  merge: ({ id, key }, other) => request(`clusters/${id}/merge`, { key }, "POST", { with: other }),
  move: ([first, ...rest], key, to) =>
    request(`items/${first}/move`, { key, by: "position" }, "POST", { to, with: rest }),
  forget: ([first, ...rest], key) =>
    request(`items/${first}`, { key, by: "position" }, "DELETE", { with: rest }),
};
