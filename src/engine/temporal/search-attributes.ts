import type { Client } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import proto from '@temporalio/proto';
import { searchAttributeTypes } from '../operation.js';
import { PawlError } from '../../lib/errors.js';
import { grpcCodes, grpcErrorOf, isRefusal, type Temporal } from './connection.js';

const { IndexedValueType } = proto.temporal.api.enums.v1;
const { INDEXED_VALUE_TYPE_KEYWORD: keyword, INDEXED_VALUE_TYPE_KEYWORD_LIST: keywordList } =
  IndexedValueType;

const wanted = Object.entries(searchAttributeTypes).map(([name, type]) => ({
  name,
  type,
  code: IndexedValueType[`INDEXED_VALUE_TYPE_${type}`],
}));
const lists = wanted.filter(({ code }) => code === keywordList).map(({ name }) => name);

export const isUsableType = (name: string, found: proto.temporal.api.enums.v1.IndexedValueType): boolean =>
  wanted.some((each) => each.name === name && each.code === found) ||
  (lists.includes(name) && found === keyword);

const listsByClient = new WeakMap<Client, string[]>();

/** The attributes that could take several values when they were last registered. */
export const listAttributesOf = (client: Client): string[] => listsByClient.get(client) ?? [];

/** Returns the attributes that are lists. */
async function addMissing({ connection: { operatorService }, namespace }: Temporal): Promise<string[]> {
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const clash = wanted.find(({ name, code }) => !isUsableType(name, customAttributes[name] ?? code));
  if (clash) {
    const message = `Temporal has a search attribute ${clash.name}, but not of type ${clash.type}`;
    throw new PawlError('Rejected', message, { retryable: false });
  }
  const missing = wanted.filter(({ name }) => customAttributes[name] === undefined);
  async function add(listsAs: typeof keyword | typeof keywordList): Promise<string[]> {
    const searchAttributes = Object.fromEntries(
      missing.map(({ name, code }) => [name, code === keywordList ? listsAs : code]),
    );
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
    return lists.filter((name) => (customAttributes[name] ?? listsAs) === keywordList);
  }
  // A namespace has room for only a few lists, and others may have taken it.
  return add(keywordList).catch((error: unknown) => {
    if (grpcErrorOf(error)?.code !== grpcCodes.invalidArgument) throw error;
    return add(keyword);
  });
}

/** A listed run has each attribute in the type that is registered. With no such run, it counts as no list. */
async function listsInUse({ client }: Temporal): Promise<string[]> {
  const isList = async (name: string): Promise<boolean> => {
    for await (const run of client.workflow.list({ query: `${name} IS NOT NULL`, pageSize: 1 }))
      return !!run.typedSearchAttributes.get(defineSearchAttributeKey(name, 'KEYWORD_LIST'));
    return false;
  };
  const found = await Promise.all(lists.map(isList));
  return lists.filter((_, index) => found[index]);
}

/** Resolves once the attributes can be used, whoever registered them. A retryable error means not yet. */
export async function registerSearchAttributes(temporal: Temporal): Promise<void> {
  let refused = false;
  let registered: string[] | undefined;
  try {
    registered = await addMissing(temporal);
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
  listsByClient.set(temporal.client, registered ?? (await listsInUse(temporal)));
}
