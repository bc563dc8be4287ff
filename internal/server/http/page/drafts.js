// What the reader has typed or chosen in this view, and not sent. It is kept for the tab, by the id of its field, so
// it outlasts a reload, a visit to another view, and a box that leaves the page for a while.

const query = new URLSearchParams(location.search);
const key = `drafts ${query.get("run") ?? query.get("view")}`;
const drafts = new Map(JSON.parse(sessionStorage[key] ?? "[]"));

function save() {
  sessionStorage[key] = JSON.stringify([...drafts]);
}

export function remember(field) {
  if (field.type === "radio") {
    for (const other of document.getElementsByName(field.name)) drafts.delete(other.id);
  }
  if (field.type === "radio" || field.type === "checkbox") {
    drafts.set(field.id, { checked: field.checked });
  } else if (field.value) {
    drafts.set(field.id, { value: field.value, label: field.ariaLabel ?? field.name });
  } else {
    drafts.delete(field.id);
  }
  save();
}

/** Forgets what a field held when it was sent. Whatever has been typed since is kept. */
export function forget(id, sentValue) {
  const draft = drafts.get(id);
  if (draft?.value !== undefined && draft.value !== sentValue) return;
  drafts.delete(id);
  save();
  const field = document.getElementById(id);
  if (field && draft?.value !== undefined) field.value = "";
}

/** Puts each draft into its field, and lists those whose field is gone. */
export function restore() {
  const unsent = [];
  for (const [id, draft] of drafts) {
    const field = document.getElementById(id);
    if (!field) {
      if (draft.value) unsent.push(unsentItem(id, draft));
    } else if (draft.value === undefined) {
      field.checked = draft.checked;
    } else if (field.value !== draft.value) {
      field.value = draft.value;
    }
  }
  return unsent;
}

function unsentItem(id, { label, value }) {
  const item = element("li", { id: `unsent-${id}`, className: "card stack" });
  const button = element("button", { textContent: "Discard", value: id });
  item.append(element("b", { textContent: label }), element("p", { textContent: value, className: "prose" }), element("div", {}, button));
  return item;
}

export function discard(id) {
  drafts.delete(id);
  save();
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
