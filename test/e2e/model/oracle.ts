// What must hold of a pair after a step. The rules are Pawl's promises, and use none of its decisions.
import { isDeepStrictEqual } from 'node:util';
import { describe, isDeleting } from '../../../src/lib/kube/objects.js';
import type { KubeObject } from '../../../src/lib/kube/types.js';
import { among, authorLabel, contains, keepAnnotations } from './objects.js';
import { majorOf, type Observation, type Pair, runningIn, shippedBy, siblingOf } from './state.js';

export const isUsers = ({ metadata }: KubeObject) => metadata.labels[authorLabel] === 'user';
export const isShipped = ({ metadata }: KubeObject) => !metadata.labels[authorLabel];

/** Users' objects, claims, and whatever is annotated to be kept. */
export function mustStay(object: KubeObject) {
  const { annotations = {} } = object.metadata;
  if (isUsers(object) || keepAnnotations.some(([key, value]) => annotations[key] === value)) return true;
  return object.kind === 'PersistentVolumeClaim' && annotations['pawl.dev/prune'] !== 'always';
}

const includes = (live, shipped) =>
  typeof shipped === 'object'
    ? Object.entries(shipped).every(([key, value]) => value === undefined || includes(live?.[key], value))
    : live === shipped;

/** Others may add fields, but `data` has nothing that an earlier release shipped. */
const matches = (live: KubeObject, shipped: KubeObject) =>
  includes(live, shipped) && isDeepStrictEqual(live.data, shipped.data);

/** The running version may be applied again, and that alone can change a claim's resource version. */
function contentOf({ metadata, status: _status, ...body }: KubeObject) {
  return { ...body, metadata: { ...metadata, resourceVersion: undefined, managedFields: undefined } };
}

/** Since a restore, the runtime runs a version that the control plane has never seen Ready. */
export function isAhead(pair: Pair, module: string, live = pair.runtime.live) {
  return runningIn(live, pair, module) > (pair.controlPlane[module].lastReady ?? 0);
}

/** The objects of every version that either cluster takes the module to run. */
const claimedBy = (pair: Pair, module: string, live: KubeObject[]) => [
  ...shippedBy(pair, module, runningIn(live, pair, module)),
  ...shippedBy(pair, module, pair.controlPlane[module].lastReady),
];

const isLeaving = (pair: Pair, module: string) =>
  !pair.runtime.enabled.has(module) || pair.controlPlane[module].status?.state === 'Deleting';

/** The CRDs among these objects of which users have resources. */
const crdsInUse = (objects: KubeObject[], live: KubeObject[]) =>
  objects.filter(
    (crd) =>
      crd.kind === 'CustomResourceDefinition' && live.some((each) => isUsers(each) && contains(crd, each)),
  );

/** Harm that no later run can undo, so it fails the test as soon as it is seen. */
export function* losses(pair: Pair, { live }: Observation) {
  const before = pair.runtime.live;
  const isGone = (object: KubeObject) => {
    const now = among(live, object);
    return !now || now.metadata.uid !== object.metadata.uid || isDeleting(now);
  };
  for (const object of before.filter(mustStay)) {
    const containers = before.filter((container) => contains(container, object));
    if ([object, ...containers].some(isGone)) yield `${describe(object)} was deleted`;
  }
  for (const module of pair.modules.filter((each) => !isLeaving(pair, each))) {
    const [was, is] = [runningIn(before, pair, module), runningIn(live, pair, module)];
    // A runtime's restore may bring back a version between the two of a rollback.
    const isOrdered = pair.releases[module].some(
      (_, major) => major >= was && pair.rolledBack.has(`${module}@${major}`),
    );
    if (is < was && !isOrdered)
      yield `${module} was downgraded from ${was} to ${is}, and nobody rolled it back`;
    if (pair.releases[module][is]?.quality === 'refused')
      yield `part of ${module}'s refused ${is} was applied`;
  }
}

function* missingFrom(pair: Pair, module: string, major: number, live: KubeObject[]) {
  const sibling = siblingOf(pair, module);
  for (const shipped of shippedBy(pair, module, major)) {
    const object = among(live, shipped);
    // Of an object that both modules ship, either's content will do.
    const theirs = claimedBy(pair, sibling, live).filter((each) => among([shipped], each));
    if (!object || isDeleting(object)) yield `${describe(shipped)} is missing`;
    else if (![shipped, ...theirs].some((each) => matches(object, each)))
      yield `${describe(shipped)} differs`;
  }
}

/** Statuses that are untrue. One may lag behind a write, but must mend itself without a sweep. */
export function* untruths(pair: Pair, { live, statuses }: Observation) {
  for (const module of pair.modules.filter((each) => statuses[each]?.state === 'Ready')) {
    const major = majorOf(statuses[module].version);
    const claim = `${module} is Ready at ${major}`;
    if (pair.releases[module][major]?.quality !== 'good') yield `${claim}, which cannot be installed`;
    else for (const gap of missingFrom(pair, module, major, live)) yield `${claim}, but ${gap}`;
  }
}

/** The states in which an enabled module may come to rest, and the version that it has if Ready. */
function restingStates(pair: Pair, module: string, { live, rollouts }: Observation) {
  const { offered } = pair.controlPlane[module];
  const goal = pair.goals[module];
  if (pair.releases[module][goal]?.quality === 'good') return { states: ['Ready'], major: goal };
  const isGood = pair.releases[module][offered].quality === 'good';
  const isDowngrade = runningIn(live, pair, module) > offered;
  // A restore of the control plane may have undone the rollback, which only the record can tell.
  const isRejected =
    pair.rolledBack.has(`${module}@${offered}`) && rollouts[module]?.rejected?.map(majorOf).includes(offered);
  if (!pair.governed && !isRejected)
    return { states: [isDowngrade ? 'Warning' : isGood ? 'Ready' : 'Error'], major: offered };
  // A rollout that has halted or was rolled back holds a cluster at a version other than the catalog's.
  const refusals = [!isGood && 'Error', (isDowngrade || isAhead(pair, module, live)) && 'Warning'];
  return { states: ['Ready', ...refusals.filter(Boolean)] };
}

function* outstandingOfModule(pair: Pair, module: string, seen: Observation) {
  const { live, statuses, rollouts } = seen;
  const before = pair.runtime.live;
  const { offered, lastReady, status: earlier } = pair.controlPlane[module];
  const status = statuses[module];
  const [was, is] = [runningIn(before, pair, module), runningIn(live, pair, module)];
  const said = `${module} runs ${is} and says ${status?.state} at ${status?.version} (${status?.message})`;
  const isReplaced = (object: KubeObject) =>
    among(before, object) && among(before, object).metadata.uid !== among(live, object)?.metadata.uid;

  const isJustReleased = pair.goals[module] === offered && offered === pair.releases[module].length - 1;
  if (pair.governed && isJustReleased && majorOf(rollouts[module]?.target) !== offered)
    yield `no rollout of ${module} has taken up ${offered}`;

  if (status?.state === 'Deleting' && isLeaving(pair, module)) {
    if (crdsInUse(claimedBy(pair, module, before), live).length === 0)
      yield `${said}, with nothing to wait for`;
    const operator = shippedBy(pair, module, was).filter(({ kind }) => kind === 'Deployment');
    if (was === lastReady && operator.some(isReplaced)) yield `${said}, but its operator was deleted`;
    return;
  }
  if (!pair.runtime.enabled.has(module)) {
    if (status) yield `${said}, but is to be removed`;
    const shared = [before, live].flatMap((objects) => claimedBy(pair, siblingOf(pair, module), objects));
    const blockers = crdsInUse(shippedBy(pair, module, was), live).filter((crd) => !among(shared, crd));
    if (earlier?.manifest && was === lastReady && blockers.length > 0)
      yield `${module} was removed while users have resources of ${describe(blockers[0])}`;
    return;
  }

  const { states, major } = restingStates(pair, module, seen);
  if (!states.includes(status?.state)) yield `${said}, and should be ${states.join(' or ')}`;
  else if (status.state === 'Ready' && major && is !== major) yield `${said}, and should run ${major}`;
  if (isLeaving(pair, module)) return;

  // Whatever is refused, the version that was Ready is kept whole.
  if (status?.state !== 'Ready' && lastReady && !isAhead(pair, module, live))
    for (const gap of missingFrom(pair, module, lastReady, live)) yield `${said}, and of ${lastReady} ${gap}`;
  if (was === lastReady) {
    const continued = shippedBy(pair, module, is).filter((each) => among(shippedBy(pair, module, was), each));
    for (const object of continued.filter(isReplaced)) yield `${describe(object)} did not outlive the step`;
  }
}

/** The shipped objects that no module ships any more. Only rule 1 excuses those. */
export function leftBehind(pair: Pair, { live, statuses }: Observation) {
  const claimed = pair.modules.flatMap((module) => {
    // After a restore the runtime may have a module that has no Manifest. That is no order to remove it.
    if (!statuses[module] && pair.controlPlane[module].status?.manifest) return [];
    const isReady = statuses[module]?.state === 'Ready';
    return isReady ? shippedBy(pair, module, runningIn(live, pair, module)) : claimedBy(pair, module, live);
  });
  return live.filter((object) => isShipped(object) && !among(claimed, object));
}

/** What Pawl has yet to do. The step fails if any of it never clears. */
export function* outstanding(pair: Pair, seen: Observation) {
  const { live } = seen;
  for (const module of pair.modules) yield* outstandingOfModule(pair, module, seen);

  const staying = live.filter(mustStay);
  for (const object of leftBehind(pair, seen)) {
    if (!staying.some((each) => each === object || contains(object, each)))
      yield `${describe(object)} is left behind, and nothing keeps it`;
  }
  // A removal that ends may hand a shared object to the other module.
  if (pair.modules.some((module) => pair.controlPlane[module].status?.state === 'Deleting')) return;
  const goals = Object.entries(pair.goals);
  if (!goals.some(([module, major]) => pair.releases[module][major].quality !== 'good')) return;
  for (const object of live.filter(isShipped)) {
    const before = among(pair.runtime.live, object);
    if (!before || !isDeepStrictEqual(contentOf(before), contentOf(object)))
      yield `${describe(object)} was written for a release that is refused`;
  }
}
