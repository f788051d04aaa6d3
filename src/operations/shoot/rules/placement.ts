// Whether a Seed may host a Shoot.
import { isDeleting } from '../../../lib/kube/objects.js';
import { matchesSelector } from '../../../lib/kube/selector.js';
import { rangesOverlap } from './control-plane/addresses.js';
import type { CloudProfile, Project, Seed, SeedSelector, Shoot, Taint } from './types.js';

export interface Placement {
  shoot: Shoot;
  seed: Seed;
  cloudProfile?: CloudProfile;
  project?: Project;
}

type Problem = string | false | undefined;

const zonesForQuorum = 3;

const rangesOf = (networks: { nodes?: string; pods?: string; services?: string } = {}): [string, string][] =>
  (['nodes', 'pods', 'services'] as const).flatMap((name) =>
    networks[name] ? [[name, networks[name]]] : [],
  );

/** Judges the ranges that the shoot would have with this Seed's defaults. */
function rangeProblems({ shoot: { spec }, seed }: Placement): Problem[] {
  const defaults = seed.spec.networks?.shootDefaults;
  const own = rangesOf({
    nodes: spec.networking?.nodes,
    pods: spec.networking?.pods ?? (spec.provider.workers?.length ? defaults?.pods : undefined),
    services: spec.networking?.services ?? defaults?.services,
  });
  return own.flatMap(([name, range], index) => {
    const clashes = (whose: string, others: [string, string][]): Problem[] =>
      others.map(
        ([otherName, other]) =>
          rangesOverlap(range, other) &&
          `the shoot's ${name} range ${range} overlaps ${whose} ${otherName} range ${other}`,
      );
    return [...clashes("the seed's", rangesOf(seed.spec.networks)), ...clashes('its', own.slice(index + 1))];
  });
}

function selectorProblem(whose: string, selector: SeedSelector | undefined, seed: Seed): Problem {
  if (!selector) return undefined;
  if (!matchesSelector(selector, seed.metadata.labels))
    return `its labels do not match the ${whose}'s seedSelector`;
  const { providerTypes = [] } = selector;
  const { type } = seed.spec.provider;
  return (
    providerTypes.length > 0 &&
    !providerTypes.some((wanted) => wanted === '*' || wanted === type) &&
    `its provider type ${type} is not in the ${whose}'s seedSelector`
  );
}

/** Only a taint that has a value needs a toleration with that value. */
const tolerates = (toleration: Taint, { key, value }: Taint): boolean =>
  toleration.key === key && (value === undefined || toleration.value === value);

function taintProblem({ shoot, project }: Placement, taint: Taint): Problem {
  const { defaults = [], whitelist } = project?.spec?.tolerations ?? {};
  const name = taint.value === undefined ? taint.key : `${taint.key}=${taint.value}`;
  const tolerations = [...(shoot.spec.tolerations ?? []), ...defaults].filter((each) =>
    tolerates(each, taint),
  );
  if (tolerations.length === 0) return `the shoot does not tolerate its taint ${name}`;
  return (
    whitelist &&
    !tolerations.some((toleration) => whitelist.some((allowed) => tolerates(toleration, allowed))) &&
    `the Project's tolerations.whitelist does not allow tolerating its taint ${name}`
  );
}

function restrictionProblem({ shoot, seed, cloudProfile }: Placement, wanted: string): Problem {
  const offers = (offered: { name: string }[] = []): boolean => offered.some(({ name }) => name === wanted);
  if (!offers(seed.spec.accessRestrictions)) return `it does not offer the access restriction ${wanted}`;
  const region = cloudProfile?.spec.regions.find(({ name }) => name === shoot.spec.region);
  return (
    region?.accessRestrictions &&
    !offers(region.accessRestrictions) &&
    `the CloudProfile does not offer the access restriction ${wanted} in region ${region.name}`
  );
}

/** Every reason why the Seed may not take the Shoot. None means that it fits. */
export function placementProblems(placement: Placement): string[] {
  const { shoot, seed, cloudProfile } = placement;
  const { seedName, seedSelector, accessRestrictions = [], controlPlane } = shoot.spec;
  const problems: Problem[] = [
    isDeleting(seed) && 'it is being deleted',
    seed.spec.settings?.scheduling?.visible === false &&
      seedName !== seed.metadata.name &&
      'it is not visible for scheduling',
    selectorProblem('shoot', seedSelector, seed),
    selectorProblem('CloudProfile', cloudProfile?.spec.seedSelector, seed),
    ...accessRestrictions.map(({ name }) => restrictionProblem(placement, name)),
    ...(seed.spec.taints ?? []).map((taint) => taintProblem(placement, taint)),
    controlPlane?.highAvailability?.failureTolerance?.type === 'zone' &&
      new Set(seed.spec.provider.zones).size < zonesForQuorum &&
      `it has fewer than the ${zonesForQuorum} zones that failure tolerance "zone" needs`,
    ...rangeProblems(placement),
  ];
  return problems.filter((problem) => typeof problem === 'string');
}

/** What a running shoot's new spec adds to the problems of its old one. A change of the Seed adds nothing. */
export function newPlacementProblems(placement: Placement, rolledOut: Shoot): string[] {
  const known = placementProblems({ ...placement, shoot: rolledOut });
  return placementProblems(placement).filter((problem) => !known.includes(problem));
}

/**
 * The seed that takes up a Shoot that names none: the only one that fits. If none fits, the closest one
 * takes it up to say why. If several fit, the Shoot waits for its owner's choice.
 */
export function candidateSeedOf(shoot: Shoot, seeds: Seed[]): string | undefined {
  const [best, next] = seeds
    .map((seed) => ({ name: seed.metadata.name, problems: placementProblems({ shoot, seed }).length }))
    .sort((a, b) => a.problems - b.problems || (a.name < b.name ? -1 : 1));
  return next?.problems === 0 ? undefined : best?.name;
}
