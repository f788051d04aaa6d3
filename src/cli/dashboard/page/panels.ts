// The panels under the map: rollouts, failures and versions.
import type { Failure, FleetPicture, ModulesPicture, RolloutCard, RolloutsPicture, Wave } from '../types.js';
import { byId, type Child, counted, element, link, number, show, text } from './dom.js';
import { choose, reapplyChoice, showMap } from './map.js';

/** For each version's button, the clusters that run it now. */
let runners = new Map<string, Set<string>>();

const separated = (items: Child[]): Child[] => items.flatMap((item, index) => [index > 0 && ', ', item]);

/** A bar is decoration: its figures stand beside it as text. */
function bar(parts: Record<string, number>): HTMLElement {
  const segments = Object.entries(parts).flatMap(([name, count]) => {
    const segment = text('span', name);
    // The content security policy forbids the style attribute, but not this.
    segment.style.flexGrow = String(count);
    return count > 0 ? segment : [];
  });
  return element('span', { class: 'bar', 'aria-hidden': 'true' }, segments);
}

function waveOf({ name, total, ready, failed, updating, deferred, current, note }: Wave): HTMLElement {
  const rest = total - ready - failed - updating - deferred;
  return element('li', { class: 'row', 'aria-current': String(current) }, [
    text('span', 'label', name),
    bar({ ready, failed, updating, deferred, rest }),
    text('span', 'figure', `${number(ready)}/${number(total)}`),
    note && text('span', 'note', note),
  ]);
}

function cardOf(rollout: RolloutCard): HTMLElement {
  const { name, state, target, message, waves, failed, nextAction } = rollout;
  return element('article', { 'data-key': `card ${name}`, 'data-state': state }, [
    element('h3', {}, [link(`rollout ${name}`, rollout), ` → ${target} `, text('span', 'state', state)]),
    element('ol', {}, waves.map(waveOf)),
    text('p', 'quiet', message),
    ...failed.map((cluster) =>
      text('p', '', 'Failed: ', link(`rollout ${name} ${cluster.url}`, cluster), `, ${cluster.reason}`),
    ),
    nextAction && text('p', 'advice', nextAction),
  ]);
}

export function showRollouts({ freeze, notices, active, idle }: RolloutsPicture): void {
  show(byId('freeze'), [freeze && text('p', 'banner', freeze)]);
  show(byId('rollouts'), [
    ...active.map(cardOf),
    active.length === 0 && text('p', 'quiet', 'No rollout is under way.'),
    ...notices.map((notice) => text('p', 'advice', notice)),
  ]);
  byId('idle').hidden = idle.length === 0;
  show(byId('idle-count'), [counted(idle.length, 'finished rollout')]);
  show(
    byId('idle-rollouts'),
    idle.map((each) => element('li', {}, [link(`rollout ${each.name}`, each), ` ${each.target}`])),
  );
}

function failureOf(failure: Failure): HTMLElement {
  const { cause, errorClass, count, clusters, example, step, since, objects } = failure;
  const more = count - objects.length;
  const facts = [step && `at "${step}"`, since && `since ${since}`, `cause\u00a0${cause}`];
  return element('article', { 'data-key': `failure ${cause}` }, [
    element('h3', {}, [
      `${errorClass} `,
      text('span', 'quiet', counted(count, 'object')),
      clusters > 0 && element('button', { 'data-key': `cause ${cause}` }, ['Show on the map']),
    ]),
    example && text('p', 'message', example),
    element('p', {}, [
      ...separated(objects.map((object) => link(`cause ${cause} ${object.url}`, object))),
      more > 0 && ` and ${number(more)} more`,
    ]),
    text('p', 'quiet', facts.filter(Boolean).join(' · ')),
  ]);
}

export function showFleet({ groups, failures, rarer, incomplete }: FleetPicture): void {
  showMap(groups);
  show(byId('failures'), [
    incomplete && text('p', 'banner', incomplete),
    ...failures.map(failureOf),
    failures.length === 0 && !incomplete && text('p', 'quiet', 'No run is failing.'),
    rarer > 0 && text('p', 'quiet', `And ${counted(rarer, 'rarer cause')}: see pawl status --by-cause.`),
  ]);
}

export function showModules({ modules }: ModulesPicture): void {
  runners = new Map();
  const cards = modules.map(({ name, versions }) => {
    const total = versions.reduce((sum, { objects }) => sum + objects.length, 0);
    const rows = versions.map(({ version, channels, objects, note }) => {
      const key = `${name} ${version}`;
      runners.set(key, new Set(objects));
      const links = channels.map((channel) => link(`${key} ${channel.name}`, channel));
      return element('li', { class: 'row' }, [
        element('button', { 'data-key': key, 'aria-label': `Show ${key} on the map` }, [version]),
        bar({ share: objects.length, rest: total - objects.length }),
        text('span', 'figure', number(objects.length)),
        text('span', 'note', ...separated(links), links.length > 0 && note && ' · ', note),
      ]);
    });
    return element('article', { 'data-key': `module ${name}` }, [
      element('h3', {}, [name]),
      element('ul', {}, rows),
    ]);
  });
  show(byId('modules'), cards.length > 0 ? cards : [text('p', 'quiet', 'No cluster has a module.')]);
  reapplyChoice();
}

function onButton(id: string, pressed: (key: string) => void): void {
  byId(id).addEventListener('click', ({ target }) => {
    if (target instanceof HTMLButtonElement) pressed(target.dataset.key ?? '');
  });
}

onButton('failures', (label) => choose({ label, includes: ({ cause }) => `cause ${cause}` === label }));
onButton('modules', (label) =>
  choose({ label, includes: ({ object }) => !!runners.get(label)?.has(object) }),
);
