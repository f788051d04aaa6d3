// Builds and updates the page. Strings only ever become text nodes and attributes, never markup.
import type { Link } from '../types.js';

export type Child = Node | string | false | undefined;

const present = (children: Child[]): (Node | string)[] =>
  children.filter((child): child is Node | string => !!child);

export function element(
  tag: string,
  attributes: Record<string, string> = {},
  children: Child[] = [],
): HTMLElement {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of present(children)) made.append(child);
  return made;
}

export const text = (tag: string, className: string, ...children: Child[]): HTMLElement =>
  element(tag, { class: className }, children);

/** `data-key` is unique in the page, and lets an element keep its place and the focus through a refresh. */
export const link = (key: string, { name, url }: Link): HTMLElement =>
  element('a', { 'data-key': key, href: url, target: '_blank' }, [name]);

export const number = (count: number): string => count.toLocaleString('en');

export const counted = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;

export const byKey = (key: string): HTMLElement | null =>
  document.querySelector(`[data-key="${CSS.escape(key)}"]`);

const keyOf = (node: Node, index: number): string | number =>
  (node instanceof HTMLElement && node.dataset.key) || index;

/** Leaves alone what has not changed, so that a refresh keeps a selection and does not swallow a click. */
function patch(parent: Node, wanted: Node[]): void {
  const before = [...parent.childNodes];
  const known = new Map(before.map((node, index) => [keyOf(node, index), node]));
  const after = wanted.map((node, index) => {
    const old = known.get(keyOf(node, index));
    if (old?.isEqualNode(node)) return old;
    if (!old?.cloneNode().isEqualNode(node.cloneNode())) return node;
    patch(old, [...node.childNodes]);
    return old;
  });
  const kept = new Set(after);
  for (const node of before) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of after) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Makes these the children of `parent`. The focus stays on its key, or else in its section. */
export function show(parent: HTMLElement, children: Child[]): void {
  const focused = document.activeElement as HTMLElement;
  patch(
    parent,
    present(children).map((child) => (typeof child === 'string' ? new Text(child) : child)),
  );
  if (document.activeElement === focused) return;
  const heir = byKey(focused.dataset.key ?? '') ?? parent.querySelector<HTMLElement>('[tabindex="0"]');
  (heir ?? parent.closest('section'))?.focus({ preventScroll: true });
}
