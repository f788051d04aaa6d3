// Turns the answers of `pawl status`, `pawl modules` and `pawl rollout status` into what the page draws.
import { holdOf } from '../../engine/annotations.js';
import { workflowIdOf } from '../../engine/operation.js';
import { groupsOf } from '../../lib/groups.js';
import { timestamp } from '../../lib/kube/objects.js';
import { clip } from '../../lib/text.js';
import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { moduleStates } from '../../operations/kyma/rules/running.js';
import { adviceFor } from '../../operations/rollout/rules/advice.js';
import { refOfTrack, type Rollout, trackOfRecord } from '../../operations/rollout/rules/types.js';
import { groupByCause } from '../fleet/causes.js';
import type { StatusReport } from '../fleet/read.js';
import { remarksOn } from '../fleet/render.js';
import { rowStates } from '../fleet/rows.js';
import type { Row } from '../fleet/types.js';
import { describeFreeze } from '../freeze.js';
import { countVersions, type ModuleRow } from '../modules/query.js';
import { nameOf } from '../rollout/records.js';
import { isIdle, waveNote } from '../rollout/render.js';
import type { Overview } from '../rollout/status.js';
import type { Cluster, FleetPicture, Link, ModulesPicture, RolloutCard, RolloutsPicture } from './types.js';

/** The address of an object's latest run. */
export type UrlOf = (object: string) => string;

const causesShown = 20;
const objectsShown = 3;
const longestMessage = 400;

const mapStates = rowStates.flatMap((state) => (state === 'Held' ? ['Warning', state] : [state]));
const byName = new Intl.Collator('en', { numeric: true }).compare;

const isCluster = ({ kind }: Row): boolean => kind === 'kyma' || kind === 'shoot';

/** Nearly all clusters are Kymas of one namespace, so theirs is left out. */
const linkTo = (object: string, urlOf: UrlOf): Link => ({
  name: object.replace(`kyma/${controlPlaneNamespace}/`, ''),
  url: urlOf(object),
});

/** Pawl's work on a cluster may be done although the cluster is not well, and that must not look healthy. */
function stateOnMap({ state, status = '', unserved, watcherSilentSince }: Row): string {
  const isUnwell = !!(unserved ?? watcherSilentSince) || ['Error', 'Warning', 'Failed'].includes(status);
  return isUnwell && (state === 'Succeeded' || state === 'Skipped') ? 'Warning' : state;
}

function clusterOf(row: Row, urlOf: UrlOf, now: number): Cluster {
  const { object, status, step, errorClass, error, cause } = row;
  const facts = [
    status && `Status ${status}`,
    step && `at "${step}"`,
    clip([errorClass, error].filter(Boolean).join(': '), longestMessage),
    remarksOn(row, now),
  ];
  return { ...linkTo(object, urlOf), object, cause, note: facts.filter(Boolean).join(' · ') };
}

export function fleetPicture(
  { rows, unreadable }: Pick<StatusReport, 'rows' | 'unreadable'>,
  urlOf: UrlOf,
  now: number,
): FleetPicture {
  const clusters = rows.filter(isCluster).sort((a, b) => byName(a.object, b.object));
  const onMap = new Set(clusters.map(({ object }) => object));
  const causes = groupByCause(rows);
  return {
    groups: groupsOf(clusters, stateOnMap)
      .map((group) => ({
        state: stateOnMap(group[0]),
        clusters: group.map((row) => clusterOf(row, urlOf, now)),
      }))
      .sort((a, b) => mapStates.indexOf(a.state) - mapStates.indexOf(b.state)),
    failures: causes.slice(0, causesShown).map(({ objects, example, steps, since, ...rest }) => ({
      ...rest,
      clusters: objects.filter((object) => onMap.has(object)).length,
      example: example && clip(example, longestMessage),
      since: since && timestamp(new Date(since)),
      step: steps.length === 1 ? steps[0] : undefined,
      objects: objects.slice(0, objectsShown).map((object) => linkTo(object, urlOf)),
    })),
    rarer: Math.max(0, causes.length - causesShown),
    incomplete: unreadable && `Only open runs are shown of what cannot be read: ${unreadable}`,
  };
}

export function modulesPicture(rows: ModuleRow[], namespace: string, urlOf: UrlOf): ModulesPicture {
  const modules = groupsOf(rows, ({ module }) => module).map((group) => {
    const { module } = group[0];
    const versions = countVersions(group).map(({ version, channels, states }) => {
      const runners = group.filter((row) => row.version === version);
      const pinned = runners.filter(({ pin }) => pin).length;
      const notes = moduleStates.flatMap((state) =>
        state !== 'Ready' && states[state] ? `${states[state]} ${state}` : [],
      );
      return {
        version: version ?? 'none',
        channels: channels.map((channel) => ({
          name: channel,
          url: urlOf(workflowIdOf(refOfTrack({ namespace, module, channel }))),
        })),
        objects: runners.map(({ kyma }) => kyma),
        note: [...notes, ...(pinned ? [`${pinned} pinned`] : [])].join(', '),
      };
    });
    return { name: module, versions };
  });
  return { modules: modules.sort((a, b) => byName(a.name, b.name)) };
}

function cardOf(record: Rollout, urlOf: UrlOf): RolloutCard {
  const { status } = record;
  const link = { name: nameOf(record), url: urlOf(workflowIdOf(refOfTrack(trackOfRecord(record)))) };
  if (!status) return { ...link, state: 'Pending', target: '', message: 'not begun', waves: [], failed: [] };
  return {
    ...link,
    state: holdOf(record) ? 'Held' : status.state,
    target: status.target,
    message: status.message,
    waves: status.waves.map((wave) => ({
      ...wave,
      current: wave.name === status.wave,
      note: waveNote(wave, status),
    })),
    failed: status.failed
      .slice(0, objectsShown)
      .map(({ cluster, reason }) => ({ ...linkTo(`kyma/${cluster}`, urlOf), reason })),
    nextAction: adviceFor(record, status),
  };
}

export function rolloutsPicture(
  { freeze, notices, shown }: Pick<Overview, 'freeze' | 'notices' | 'shown'>,
  urlOf: UrlOf,
): RolloutsPicture {
  const frozen = freeze && describeFreeze(freeze);
  const records = shown.toSorted((a, b) => byName(nameOf(a), nameOf(b)));
  return {
    freeze: frozen,
    notices: notices.filter((notice) => notice !== frozen),
    active: records.filter((record) => !isIdle(record)).map((record) => cardOf(record, urlOf)),
    idle: records.filter(isIdle).map((record) => cardOf(record, urlOf)),
  };
}
