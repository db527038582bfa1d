// Keeps the page up to date. The server sends each new version of the whole document, and only what differs is
// changed, so that focus, selection and half-typed input stay.

/**
 * Two nodes with the same key stand for the same thing.
 * @param {Node} node
 */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * @param {Node} node
 * @param {Node} next
 */
function patch(node, next) {
  if (node.isEqualNode(next)) {
    return;
  }
  if (!(node instanceof Element && next instanceof Element)) {
    node.nodeValue = next.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!next.hasAttribute(name)) {
      node.removeAttribute(name);
    }
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) {
      node.setAttribute(name, value);
    }
  }
  patchChildren(node, [...next.childNodes]);
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patchChildren(parent, wanted) {
  const unclaimed = [...parent.childNodes];
  const children = wanted.map((next) => {
    const index = unclaimed.findIndex((child) => keyOf(child) === keyOf(next));
    const [match] = index < 0 ? [] : unclaimed.splice(index, 1);
    if (match) {
      patch(match, next);
    }
    return match ?? next;
  });
  for (const child of unclaimed) {
    child.remove();
  }
  // Moving an element costs it its state, so text is moved around the elements instead.
  let cursor = parent.firstChild;
  for (const child of children) {
    while (child instanceof Element && cursor instanceof Text) {
      const text = cursor;
      cursor = text.nextSibling;
      text.remove();
    }
    if (child === cursor) {
      cursor = child.nextSibling;
    } else {
      parent.insertBefore(child, cursor);
    }
  }
}

/** @param {string} html */
function show(html) {
  const next = new DOMParser().parseFromString(html, "text/html");
  const [content, nextContent, focused] = [document.querySelector("main"), next.querySelector("main"), document.activeElement];
  if (content && nextContent) {
    document.title = next.title;
    patch(content, nextContent);
  }
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {boolean} online */
function setOnline(online) {
  document.getElementById("offline")?.toggleAttribute("hidden", online);
}

/** @type {EventSource | undefined} */
let source;

// A browser opens only six connections to one server, so a hidden tab gives up its own.
function follow() {
  source?.close();
  if (document.hidden) {
    return;
  }
  source = new EventSource(location.href);
  source.addEventListener("error", () => setOnline(false));
  source.addEventListener("message", (event) => {
    setOnline(true);
    show(JSON.parse(event.data));
  });
}

document.addEventListener("visibilitychange", follow);
// Leaving the page ends the stream with an error, which is no outage.
window.addEventListener("pagehide", () => source?.close());
follow();
