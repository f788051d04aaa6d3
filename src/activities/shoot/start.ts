// The first step of every operation. It does what Gardener's admission would have done to the Shoot, records
// the start, and pins the spec in the Cluster object. Each write can be repeated after a crash.
import { isDeleting } from '../../lib/kube/objects.js';
import { configurationProblem } from '../../operations/shoot/rules/codes.js';
import { flowOf } from '../../operations/shoot/rules/decide.js';
import { defaultedSpec } from '../../operations/shoot/rules/defaults.js';
import { shootFinalizer, technicalIdOf } from '../../operations/shoot/rules/names.js';
import type { ShootRef, Start } from '../../operations/shoot/rules/plan.js';
import { recordOf, recordWith } from '../../operations/shoot/rules/record.js';
import { seedNotReady } from '../../operations/shoot/rules/report.js';
import {
  newTasksOf,
  requestsAnnotation,
  requestsOf,
  specRecordOf,
  tasksAnnotation,
  tasksOf,
  withAnnotations,
} from '../../operations/shoot/rules/requests.js';
import { seedProblem } from '../../operations/shoot/rules/seed.js';
import { standingStartError, startedStatus } from '../../operations/shoot/rules/status.js';
import type { CloudProfile, Shoot, ShootSpec } from '../../operations/shoot/rules/types.js';
import { specProblem } from '../../operations/shoot/rules/validation.js';
import { parseServerVersion } from '../../operations/shoot/rules/versions.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import { assertZonesOffered } from './availability.js';
import { assertIdFree, findCluster, shootNamesOf, refreshCluster, writeCluster } from './cluster.js';
import { readServerVersion } from './connection.js';
import { buildContext } from './context.js';
import type { ShootDependencies } from './dependencies.js';
import { readCloudProfile, readGarden, readGardenIdentity, readSeed, type Garden } from './garden.js';
import { assertPlaceable } from './placement.js';
import { readSettings } from './seed/settings.js';
import { assertOwned, editShoot, editStatus, readShoot } from './store.js';

interface Inputs {
  garden: Garden;
  cloudProfile: CloudProfile;
}

/** `outdated`: the Shoot changed after the plan, so nothing was written. `amended`: this step changed it. */
export type StartOutcome = 'started' | 'amended' | 'outdated';

function isAsPlanned(shoot: Shoot, start: Start): boolean {
  const recorded = recordOf(shoot).operation;
  const generation = recorded?.startedAt === start.startedAt ? recorded.generation : start.generation;
  return flowOf(shoot) === start.flow && shoot.metadata.generation === generation;
}

function admitted(live: Shoot, spec: ShootSpec, { id, startedAt, flow, type }: Start): Shoot {
  const generation = (live.metadata.generation ?? 0) + (digestOf(spec) === digestOf(live.spec) ? 0 : 1);
  const operation = { id, startedAt, flow, generation };
  if (isDeleting(live)) return withAnnotations(live, recordWith(live, { operation }));
  const finalizers = [...new Set([...(live.metadata.finalizers ?? []), shootFinalizer])];
  const creation = recordOf(live).creation ?? (type === 'Create' && !live.status?.uid ? 'begun' : undefined);
  const shoot = { ...live, metadata: { ...live.metadata, finalizers }, spec };
  return withAnnotations(shoot, recordWith(live, { operation, creation }));
}

const readInputs = async (deps: ShootDependencies, shoot: Shoot): Promise<Inputs> => ({
  garden: await readGarden(deps, shoot),
  cloudProfile: await readCloudProfile(deps.garden, shoot),
});

/** Builds the context, gives the Shoot its identity, and shows it to the extensions. */
async function fixSpec(
  deps: ShootDependencies,
  ref: ShootRef,
  started: Shoot,
  inputs: Inputs,
): Promise<void> {
  const { garden, cloudProfile } = inputs;
  const identity = await readGardenIdentity(deps.garden);
  const kubernetesVersion = parseServerVersion(await readServerVersion(deps.seed));
  const { description } = await buildContext(deps, started, garden, cloudProfile);
  // Before the Cluster is written, so that a bad setting changes nothing in the seed.
  await readSettings(deps.garden, description);
  assertZonesOffered(started, garden.seed);
  const technicalID = technicalIdOf(garden.projectName, started);
  // Check before the status gets the ID, because deleting a Shoot that has one deletes it in the seed.
  await assertIdFree(deps.seed, technicalID, started);
  const { status } = await editStatus(deps.garden, ref, (live) => ({
    technicalID,
    uid: ref.uid,
    clusterIdentity:
      assertOwned(live, deps.settings.seedName).status?.clusterIdentity ??
      `${technicalID}-${ref.uid}-${identity}`,
  }));
  const seed = { ...garden.seed, status: { ...garden.seed.status, kubernetesVersion } };
  await writeCluster(deps, { shoot: { ...started, status }, seed, cloudProfile });
}

/** Shows a deletion or migration to the extensions. It keeps the rolled-out spec, so it needs little from the garden. */
async function showDeparture(
  deps: ShootDependencies,
  ref: ShootRef,
  shoot: Shoot,
  start: Start,
): Promise<void> {
  if (await findCluster(deps.seed, shoot)) return refreshCluster(deps, shoot);
  if (start.flow === 'forceDelete' || !shoot.status?.uid) return;
  if ((await deps.seedSide.namespace.inspect(shootNamesOf(shoot))).namespace)
    await fixSpec(deps, ref, shoot, await readInputs(deps, shoot));
}

export async function startOperation(
  deps: ShootDependencies,
  ref: ShootRef,
  start: Start,
): Promise<StartOutcome> {
  const { garden, settings, events } = deps;
  const now = new Date();
  const before = assertOwned(await readShoot(garden, ref), settings.seedName);
  // A run that lost its history must not roll out a change that came after the start.
  const begun = recordOf(before).operation;
  if (
    begun?.specFixed &&
    begun.startedAt === start.startedAt &&
    !isDeleting(before) &&
    !isAsPlanned(before, start)
  )
    return 'started';
  const problem = seedProblem(await readSeed(deps), settings.rules.identity);
  if (problem) throw new PawlError(seedNotReady, problem);
  // Record the start even if the inputs cannot be read, so that this failure uses up the retry period.
  const reading = start.flow === 'reconcile' ? readInputs(deps, before) : undefined;
  const inputs = await reading?.catch(() => undefined);
  const specOf = (shoot: Shoot): ShootSpec =>
    inputs
      ? defaultedSpec(
          shoot,
          { ...inputs.garden, ...inputs, defaultDomain: inputs.garden.domains.defaults[0]?.domain },
          now,
        )
      : shoot.spec;
  // Before any write, because the seed and the ranges that the defaults fill in can never be changed.
  if (inputs && isAsPlanned(before, start)) await assertPlaceable(deps, before, inputs.garden.seed);

  await assertStillOwner();
  let outdated = false;
  const planned = await editShoot(garden, ref, (live) => {
    outdated = !isAsPlanned(live, start);
    return outdated ? live : admitted(live, specOf(live), start);
  });
  if (outdated) return 'outdated';
  // Store a rotation's phase before removing its request, so that a crash in between loses neither.
  const { status } = await editStatus(garden, ref, (live) => ({
    ...startedStatus(
      { ...planned, status: assertOwned(live, settings.seedName).status },
      start,
      settings.rules,
      now,
    ),
    ...(begun?.startedAt === start.startedAt && standingStartError(live)),
  }));
  const invalid = inputs && specProblem(planned, inputs.cloudProfile, now);
  const { metadata } = await editShoot(garden, ref, (live) =>
    withAnnotations(live, {
      ...requestsAnnotation(requestsOf(live).filter((request) => !start.requests.includes(request))),
      ...(inputs && !invalid && tasksAnnotation([...tasksOf(live), ...newTasksOf(planned)])),
      ...(inputs && !invalid && recordWith(live, { last: specRecordOf(planned) })),
    }),
  );
  const started = { ...planned, metadata, status };
  await events.normal(
    started,
    start.type === 'Migrate' ? 'PrepareMigration' : start.type === 'Delete' ? 'Deleting' : 'Reconciling',
    status?.lastOperation?.description ?? '',
  );

  if (invalid) throw configurationProblem(invalid);
  await (reading ? fixSpec(deps, ref, started, await reading) : showDeparture(deps, ref, started, start));
  if (start.type === 'Reconcile')
    await editShoot(garden, ref, (live) => {
      const { operation } = recordOf(live);
      return withAnnotations(
        live,
        recordWith(live, { operation: operation && { ...operation, specFixed: true } }),
      );
    });
  return planned.metadata.generation === start.generation && start.requests.length === 0
    ? 'started'
    : 'amended';
}
