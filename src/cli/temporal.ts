import type { Client } from '@temporalio/client';
import { grpcErrorOf, openTemporal, temporalMessageOf } from '../process/temporal/connection.js';
import { PawlError } from '../support/errors.js';

const connectTimeoutMs = 15_000;
const commandTimeoutMs = 120_000;
const turnTimeoutMs = 30_000;

/** For each turn of a command that may outlast the deadline of a whole one: a watch, or one that asks. */
export const withFreshDeadline = <T>(client: Client, work: () => Promise<T>): Promise<T> =>
  client.withDeadline(Date.now() + turnTimeoutMs, work);

/** Fails at once, naming the address, if Temporal is not there. */
export async function withTemporal(command: (client: Client) => Promise<void>): Promise<void> {
  const { check, client, connection, address } = openTemporal({ maxAttempts: 3 });
  try {
    await check(connectTimeoutMs);
    await client.withDeadline(Date.now() + commandTimeoutMs, () => command(client));
  } catch (error) {
    if (!grpcErrorOf(error)) throw error;
    throw new PawlError('ServerError', `Temporal at ${address}: ${temporalMessageOf(error)}`);
  } finally {
    await connection.close();
  }
}
