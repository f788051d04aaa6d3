import { searchAttributeTypes, waitQueueOf } from '../../engine/operation.js';
import { isUsableType } from '../../engine/temporal/search-attributes.js';
import {
  grpcCodes,
  grpcErrorOf,
  isRefusal,
  openTemporal,
  type Temporal,
} from '../../engine/temporal/connection.js';
import { checkClaim, readControlPlaneId } from '../../process/temporal/installation.js';
import { describeSchedule, scheduleIdOf } from '../../engine/temporal/schedules.js';
import { classOf } from '../../lib/errors.js';
import { pollersOf, pollMaxAgeMs } from '../../engine/temporal/pollers.js';
import { formatAge } from '../fleet/render.js';
import { aFewOf, counted } from '../terminal.js';
import { taskQueueOf } from '../../engine/shards.js';
import { kindDefinitions } from '../../operations/index.js';
import { type Check, failed, type Finding, ok, type CheckContext } from './checks.js';
import { sweepPeriodsOf } from '../../engine/definition.js';
import { enabledOperations } from '../../process/operations.js';

async function isUsable({ client }: Temporal, attribute: string): Promise<boolean> {
  try {
    await client.workflow.count(`WorkflowId = "-" AND ${attribute} IS NULL`);
    return true;
  } catch (error) {
    if (grpcErrorOf(error)?.code === grpcCodes.invalidArgument) return false;
    throw error;
  }
}

async function checkAttributes(temporal: Temporal): Promise<Finding> {
  const { connection, namespace } = temporal;
  // Temporal Cloud refuses this call. A query then shows whether each attribute exists.
  const listed = await connection.operatorService
    .listSearchAttributes({ namespace })
    .catch((error: unknown) => {
      if (isRefusal(error)) return undefined;
      throw error;
    });
  const problems = await Promise.all(
    Object.entries(searchAttributeTypes).map(async ([name, type]) => {
      const found = listed?.customAttributes[name];
      if (found !== undefined && !isUsableType(name, found)) return [`${name} is not of type ${type}`];
      return (await isUsable(temporal, name)) ? [] : [`${name} (${type}) is missing`];
    }),
  );
  const unlisted = listed ? '' : '; Temporal does not let doctor read their types';
  if (problems.flat().length === 0) return ok(Object.keys(searchAttributeTypes).join(', ') + unlisted);
  return failed(
    problems.flat().join(', '),
    'Pawl registers them when it starts. If Temporal does not let it, or a type is wrong, use "temporal operator search-attribute".',
  );
}

async function checkSchedules({ client }: Temporal, { flags }: CheckContext): Promise<Finding> {
  const queue = taskQueueOf(flags);
  const sharingOf = (kind: string): string | undefined => kindDefinitions.get(kind)?.shards;
  const kinds = Object.keys(sweepPeriodsOf(enabledOperations(flags), flags)).filter(
    (kind) => !flags.shard || sharingOf(kind),
  );
  const problems = await Promise.all(
    kinds.map(async (kind) => {
      const shard = sharingOf(kind) === 'each' ? flags.shard : '';
      const [id, schedule] = [scheduleIdOf(kind, shard), await describeSchedule(client, kind, shard)];
      if (!schedule) return { id, is: 'missing' };
      if (schedule.state.paused) return { id, is: 'paused' };
      const used = schedule.action.taskQueue;
      return used === queue || (flags.shard && !shard)
        ? []
        : { id, is: `on task queue ${used}, not ${queue}` };
    }),
  ).then((found) => found.flat());
  if (problems.length === 0) return ok(`drift is swept for ${kinds.join(', ') || 'no kind'}`);
  const faults = [...new Set(problems.map(({ is }) => is))];
  const idsOf = (fault: string): string[] => problems.filter(({ is }) => is === fault).map(({ id }) => id);
  const fixes = [
    ...idsOf('paused').map((id) => `Run: temporal schedule toggle --unpause --schedule-id ${id}`),
    faults.some((fault) => fault !== 'paused') &&
      'A worker with these flags sets them up once it polls: start one.',
  ];
  return failed(
    faults.map((fault) => `${fault}: ${idsOf(fault).join(', ')}`).join('; '),
    fixes.filter(Boolean).join(' '),
  );
}

async function checkPollers(
  { client }: Temporal,
  name: string,
  types: ('WORKFLOW' | 'ACTIVITY')[],
): Promise<Finding> {
  const workers = new Set<string>();
  let freshestMs = Infinity;
  for (const type of types) {
    const live = (await pollersOf(client, name, type))
      .map(({ identity, polledAt }) => ({ identity, ageMs: Date.now() - polledAt }))
      .filter(({ ageMs }) => ageMs < pollMaxAgeMs);
    if (live.length === 0) {
      return failed(
        `no worker has polled ${name} for ${type.toLowerCase()} tasks in the last ${formatAge(pollMaxAgeMs)}`,
        'Start "pawl run" or "pawl worker" with this --task-queue and --shard. One that is running stops polling while Pawl does not hold the Lease, or while all its slots are taken.',
      );
    }
    for (const { identity } of live) workers.add(identity);
    freshestMs = Math.min(freshestMs, ...live.map(({ ageMs }) => ageMs));
  }
  return ok(
    `${counted(workers.size, 'worker')} on ${name} (${aFewOf([...workers])}), last poll ${formatAge(freshestMs)} ago`,
  );
}

async function checkInstallation({ client }: Temporal, checkContext: CheckContext): Promise<Finding> {
  const { flags, leaseNamespace } = checkContext;
  const controlPlane = await checkContext.controlPlane();
  const controlPlaneId = await readControlPlaneId(controlPlane);
  const isClaimed = await checkClaim({
    client,
    taskQueue: taskQueueOf(flags),
    controlPlane,
    controlPlaneId,
    leaseNamespace,
  });
  return ok(
    isClaimed ? "the namespace is this control plane's" : 'no control plane has claimed the namespace',
  );
}

export function temporalChecks(checkContext: CheckContext): Check[] {
  const queue = taskQueueOf(checkContext.flags);
  let opened: Temporal | undefined;
  const temporal = (): Temporal => (opened ??= openTemporal({ maxAttempts: 3 }));
  // A little short of the check's deadline, so that the failure names the address.
  const describeNamespace = (): Promise<void> => temporal().check(checkContext.timeoutMs * 0.9);
  const inNamespace = (name: string, run: Check['run']): Check => ({
    name,
    needs: 'Namespace',
    fix: "Look at Temporal's own health, and at what these credentials may do there.",
    run,
  });

  return [
    {
      name: 'Temporal',
      fix: 'Check that Temporal is up, and TEMPORAL_ADDRESS, TEMPORAL_TLS* and TEMPORAL_API_KEY.',
      async run() {
        await describeNamespace().catch((error: unknown) => {
          if (classOf(error) !== 'NotFound') throw error;
        });
        return ok(`answers at ${temporal().address}`);
      },
    },
    {
      name: 'Namespace',
      needs: 'Temporal',
      fix: 'Correct TEMPORAL_NAMESPACE, or create it with "temporal operator namespace create".',
      run: () => describeNamespace().then(() => ok(temporal().namespace)),
    },
    {
      ...inNamespace('Installation', () => checkInstallation(temporal(), checkContext)),
      fix: 'Check that the kubeconfig and TEMPORAL_NAMESPACE are those of one installation.',
    },
    inNamespace('Search attributes', () => checkAttributes(temporal())),
    inNamespace('Schedules', () => checkSchedules(temporal(), checkContext)),
    inNamespace('Workers', () => checkPollers(temporal(), queue, ['WORKFLOW', 'ACTIVITY'])),
    inNamespace('Wait workers', () => checkPollers(temporal(), waitQueueOf(queue), ['ACTIVITY'])),
  ];
}
