// The only place where nodes are made. A string always becomes a text node, never markup.

export type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | boolean | undefined>;

const SVG_TAGS = new Set(["svg", "path"]);

/** `selector` is a tag with its classes, such as `"td.number"`. */
export function h(selector: string, attributes: Attributes = {}, ...children: Child[]): HTMLElement {
  const [tag = "", ...classes] = selector.split(".");
  const namespace = SVG_TAGS.has(tag) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = document.createElementNS(namespace, tag) as HTMLElement;
  if (classes.length > 0) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) setAttribute(element, name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** Gives `parent` these children, and keeps the nodes that it can: focus, scrolling and selected text survive. */
export function update(parent: Node, ...children: Child[]): void {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  while (parent.childNodes.length > wanted.length) parent.lastChild!.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (old === undefined) parent.appendChild(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof Element) updateElement(old as HTMLElement, node as HTMLElement);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
}

function updateElement(old: HTMLElement, wanted: HTMLElement): void {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  update(old, ...wanted.childNodes);
}

function setAttribute(element: HTMLElement, name: string, value: string): void {
  // The page's Content-Security-Policy forbids the `style` attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

function present(children: Child[]): (Node | string)[] {
  return children.filter((child) => child !== undefined && child !== false);
}
