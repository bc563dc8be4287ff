// Making what is on the page look like a newer copy of it. Nodes are changed in place, so the focus, a selection and
// the scroll position all stay. An element with an id is matched by that, and any other by its position.

export function morph(current, wanted) {
  const keyed = new Map([...current.children].filter(idOf).map((child) => [idOf(child), child]));
  const nodes = current.classList.contains("keeps-order") ? inOrderOf([...keyed.keys()], wanted) : [...wanted.childNodes];
  const wantedIds = new Set(nodes.map(idOf));
  for (const [id, child] of keyed) {
    if (!wantedIds.has(id)) child.remove();
  }

  let next = current.firstChild;
  for (const node of nodes) {
    const match = idOf(node) ? keyed.get(idOf(node)) : next;
    if (match?.nodeName !== node.nodeName || idOf(match) !== idOf(node)) {
      current.insertBefore(node, next);
      continue;
    }
    while (next && next !== match && !idOf(next)) next = removeAndAdvance(next);
    if (next !== match) current.insertBefore(match, next);
    next = match.nextSibling;
    update(match, node);
  }
  while (next) next = removeAndAdvance(next);
}

/** A form's `id` property is its field of that name, if it has one. */
function idOf(node) {
  return node.getAttribute?.("id") ?? "";
}

function removeAndAdvance(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** The children of `wanted`, with those that are shown already in the order that they have now. */
function inOrderOf(ids, wanted) {
  const children = [...wanted.children];
  const byId = new Map(children.map((child) => [idOf(child), child]));
  const shown = ids.map((id) => byId.get(id)).filter(Boolean);
  const isShown = new Set(shown);
  return children.map((child) => (isShown.has(child) ? shown.shift() : child));
}

function update(current, wanted) {
  if (current.isEqualNode(wanted)) return;
  if (current.nodeType !== Node.ELEMENT_NODE) {
    current.nodeValue = wanted.nodeValue;
    return;
  }
  // Whether details are open is for the reader to say.
  const names = new Set([...current.getAttributeNames(), ...wanted.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = wanted.getAttribute(name);
    if (value === null) current.removeAttribute(name);
    else if (value !== current.getAttribute(name)) current.setAttribute(name, value);
  }
  morph(current, wanted);
}
