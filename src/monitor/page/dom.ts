// The only place where nodes are made. A string always becomes a text node, never markup.
import { groupBy } from "../../common/group.js";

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

/**
 * Gives `parent` these children, and keeps the nodes that it can: focus, scrolling and selected text survive. A child with
 * a `data-key` keeps the node that has this key, so that a row never turns into another.
 */
export function update(parent: Node, ...children: Child[]): void {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  const reusable = groupBy([...parent.childNodes], kindOf);
  const nodes = wanted.map((node) => {
    const old = reusable.get(kindOf(node))?.shift();
    if (old instanceof Element) updateElement(old as HTMLElement, node as HTMLElement);
    else if (old && old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old ?? node;
  });
  for (const unused of [...reusable.values()].flat()) unused.remove();
  nodes.forEach((node, index) => {
    const there = parent.childNodes[index] ?? null;
    if (there !== node) parent.insertBefore(node, there);
  });
}

function kindOf(node: Node): string {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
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
