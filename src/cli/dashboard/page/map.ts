// The fleet as tiles, grouped by state. The whole map is one tab stop, and the arrow keys move within it.
import type { Cluster, ClusterGroup } from '../types.js';
import { byId, byKey, counted, element, number, show, text } from './dom.js';

/** Narrows the map to a cause's or a version's clusters. */
export interface Choice {
  label: string;
  includes(cluster: Cluster): boolean;
}

const [map, search] = [byId('map'), byId('search') as HTMLInputElement];
const largest = { named: 48, medium: 800 };

let groups: ClusterGroup[] | undefined;
let choice: Choice | undefined;
/** The objects whose tiles were last focused, are the tab stop, and were last focused or pointed at. */
let [visited, current, described] = ['', '', ''];

const tiles = (): HTMLElement[] => [...map.querySelectorAll('a')];

function tileOf({ object, name, url }: Cluster, state: string, isNamed: boolean): HTMLElement {
  const tabindex = object === current ? '0' : '-1';
  const attributes = { 'data-key': object, href: url, target: '_blank', tabindex };
  return element('a', { ...attributes, 'aria-label': `${name}, ${state}` }, [isNamed && name]);
}

function groupOf({ state, clusters }: ClusterGroup): HTMLElement {
  const { length } = clusters;
  const size = length <= largest.named ? 'named' : length <= largest.medium ? 'medium' : 'small';
  return element('div', { 'data-key': `state ${state}`, 'data-state': state, class: 'group' }, [
    element('h3', {}, [text('span', 'state', state), ' ', text('span', 'total', number(length))]),
    text('div', `tiles ${size}`, ...clusters.map((cluster) => tileOf(cluster, state, size === 'named'))),
  ]);
}

function describe(object: string): void {
  for (const { state, clusters } of groups ?? []) {
    const cluster = clusters.find((each) => each.object === object);
    if (cluster) return show(byId('detail'), [text('b', '', object), ` ${state}. ${cluster.note}`]);
  }
  show(byId('detail'), []);
}

function draw(): void {
  if (!groups) return;
  const part = search.value.trim().toLowerCase();
  const matches = (cluster: Cluster): boolean =>
    cluster.object.includes(part) && (choice?.includes(cluster) ?? true);
  const shown = groups
    .map(({ state, clusters }) => ({ state, clusters: clusters.filter(matches) }))
    .filter(({ clusters }) => clusters.length > 0);
  const found = shown.flatMap(({ clusters }) => clusters);
  const total = groups.reduce((sum, { clusters }) => sum + clusters.length, 0);
  const isFound = (wanted: string): boolean => found.some(({ object }) => object === wanted);
  current = isFound(visited) ? visited : (found[0]?.object ?? '');

  const nothing = total > 0 ? 'No cluster matches.' : 'The control plane has no clusters.';
  show(map, found.length > 0 ? shown.map(groupOf) : [text('p', 'quiet', nothing)]);
  show(byId('count'), [(part || choice) && `${number(found.length)} of `, counted(total, 'cluster')]);
  const clear = choice && element('button', { 'aria-label': `Clear ${choice.label}` }, [`${choice.label} ×`]);
  show(byId('chosen'), [clear]);
  describe(isFound(described) ? described : current);
}

export function showMap(latest: ClusterGroup[]): void {
  groups = latest;
  draw();
}

/** For when the chosen version may have gained or lost clusters. */
export function reapplyChoice(): void {
  if (choice) draw();
}

export function choose(chosen: Choice | undefined): void {
  choice = chosen;
  draw();
  (byKey(current) ?? search).focus();
}

/** The tile in the next line that is nearest to this one. `onwards` is in the direction of travel. */
function inNextLine(from: HTMLElement, onwards: HTMLElement[]): HTMLElement | undefined {
  const top = onwards.find((tile) => tile.offsetTop !== from.offsetTop)?.offsetTop;
  const distance = (tile: HTMLElement): number => Math.abs(tile.offsetLeft - from.offsetLeft);
  return onwards.filter((tile) => tile.offsetTop === top).sort((a, b) => distance(a) - distance(b))[0];
}

map.addEventListener('keydown', (event) => {
  const [from, all] = [event.target as HTMLElement, tiles()];
  const [index, group] = [all.indexOf(from), from.closest('.group')];
  const moves: Record<string, (() => HTMLElement | null | undefined) | undefined> = {
    ArrowRight: () => all[index + 1],
    ArrowLeft: () => all[index - 1],
    ArrowDown: () => inNextLine(from, all.slice(index)),
    ArrowUp: () => inNextLine(from, all.slice(0, index).reverse()),
    PageDown: () => group?.nextElementSibling?.querySelector('a'),
    PageUp: () => group?.previousElementSibling?.querySelector('a'),
    Home: () => all[0],
    End: () => all.at(-1),
  };
  const move = moves[event.key];
  if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  move()?.focus();
});

map.addEventListener('focusin', ({ target }) => {
  const tile = target as HTMLElement;
  if (!tile.matches('a')) return;
  byKey(current)?.setAttribute('tabindex', '-1');
  tile.setAttribute('tabindex', '0');
  visited = current = described = tile.dataset.key ?? '';
  describe(current);
});

map.addEventListener('mouseover', ({ target }) => {
  if (!(target instanceof HTMLAnchorElement)) return;
  described = target.dataset.key ?? '';
  describe(described);
});
search.addEventListener('input', draw);
byId('chosen').addEventListener('click', () => choose(undefined));
