import type { Client } from '@temporalio/client';
import { controlPlaneNamespace } from '../operations/kyma/rules/names.js';
import { processFlags } from '../engine/flags/process.js';
import { grpcErrorOf, openTemporal, temporalMessageOf } from '../engine/temporal/connection.js';
import { checkClaim, readControlPlaneId } from '../process/temporal/installation.js';
import { classOf, messageOf, PawlError } from '../lib/errors.js';
import { within } from '../lib/timing.js';
import { type ClusterOptions, lazyControlPlane } from './control-plane.js';
import type { Sources } from './fleet/read.js';
import { printable } from './terminal.js';

const connectTimeoutMs = 15_000;
const commandTimeoutMs = 120_000;
const turnTimeoutMs = 30_000;
const controlPlaneTimeoutMs = 5000;

/** Gives one step its own deadline, for commands that can run for long, such as a watch or a prompt. */
export const withFreshDeadline = <T>(client: Client, work: () => Promise<T>): Promise<T> =>
  client.withDeadline(Date.now() + turnTimeoutMs, work);

/** Throws if the Temporal namespace serves another control plane. An unreadable one only gives a warning. */
async function assertOneInstallation({ client, controlPlane: open }: Sources): Promise<void> {
  try {
    const controlPlane = await open();
    const controlPlaneId = await within(controlPlaneTimeoutMs, readControlPlaneId(controlPlane), () => {
      throw new PawlError('Unreachable', 'the control plane does not answer');
    });
    const taskQueue = processFlags.flags['task-queue'].default;
    await checkClaim({
      client,
      taskQueue,
      controlPlane,
      controlPlaneId,
      leaseNamespace: controlPlaneNamespace,
    });
  } catch (error) {
    if (classOf(error) === 'NamespaceTaken' || grpcErrorOf(error)) throw error;
    const doubt = `cannot tell whether the Temporal namespace ${client.options.namespace} is this control plane's`;
    console.error(printable(`pawl: warning: ${doubt}: ${messageOf(error)}`));
  }
}

/** For a command that can do without Temporal. */
export async function temporalAnswers(): Promise<boolean> {
  const { check, connection } = openTemporal({ maxAttempts: 1 });
  const answers = await check(controlPlaneTimeoutMs).then(
    () => true,
    () => false,
  );
  await connection.close();
  return answers;
}

/** Runs a command, failing early if Temporal is unreachable or its namespace is another control plane's. */
export async function withTemporal(
  options: ClusterOptions,
  command: (sources: Sources) => Promise<void>,
): Promise<void> {
  const { check, client, connection, address } = openTemporal({ maxAttempts: 3 });
  try {
    await check(connectTimeoutMs);
    const sources = { client, controlPlane: lazyControlPlane(options) };
    await withFreshDeadline(client, () => assertOneInstallation(sources));
    await client.withDeadline(Date.now() + commandTimeoutMs, () => command(sources));
  } catch (error) {
    if (!grpcErrorOf(error)) throw error;
    throw new PawlError('ServerError', `Temporal at ${address}: ${temporalMessageOf(error)}`);
  } finally {
    await connection.close();
  }
}
