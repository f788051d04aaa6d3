import proto from '@temporalio/proto';
import { searchAttributeTypes } from '../operation.js';
import { PawlError } from '../../lib/errors.js';
import { grpcCodes, grpcErrorOf, isRefusal, type Temporal } from './connection.js';

const wanted = Object.entries(searchAttributeTypes).map(([name, type]) => ({
  name,
  type,
  code: proto.temporal.api.enums.v1.IndexedValueType[`INDEXED_VALUE_TYPE_${type}`],
}));

async function addMissing({ connection: { operatorService }, namespace }: Temporal): Promise<void> {
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const clash = wanted.find(({ name, code }) => (customAttributes[name] ?? code) !== code);
  if (clash) {
    const message = `Temporal has a search attribute ${clash.name}, but not of type ${clash.type}`;
    throw new PawlError('Rejected', message, { retryable: false });
  }
  const missing = wanted.filter(({ name }) => customAttributes[name] === undefined);
  if (missing.length === 0) return;
  const searchAttributes = Object.fromEntries(missing.map(({ name, code }) => [name, code]));
  await operatorService.addSearchAttributes({ namespace, searchAttributes });
}

/** Resolves once the attributes can be used, whoever registered them. A retryable error means not yet. */
export async function registerSearchAttributes(temporal: Temporal): Promise<void> {
  let refused = false;
  try {
    await addMissing(temporal);
  } catch (error) {
    refused = isRefusal(error);
    if (!refused && grpcErrorOf(error)?.code !== grpcCodes.alreadyExists) throw error;
  }
  // A query that names an unknown attribute is invalid, and needs no operator's rights.
  const query = ['WorkflowId = "-"', ...wanted.map(({ name }) => `${name} IS NULL`)].join(' AND ');
  await temporal.client.workflow.count(query).catch((error: unknown) => {
    if (!refused || grpcErrorOf(error)?.code !== grpcCodes.invalidArgument) throw error;
    const list = wanted.map(({ name, type }) => `${name} (${type})`).join(', ');
    throw new PawlError(
      'Forbidden',
      `Temporal does not let Pawl register search attributes. Create ${list}`,
      {
        retryable: false,
      },
    );
  });
}
