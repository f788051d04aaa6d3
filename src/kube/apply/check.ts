import { mapLimited } from '../../support/concurrency.js';
import { digestOf } from '../../support/digest.js';
import type { KubeClient, KubeObject, ObjectId, WriteOptions } from '../types.js';
import { Dependencies } from './dependencies.js';
import { isNamespace } from './kinds.js';
import { OwnWebhooks } from './own-webhooks.js';
import { Refusals } from './refusals.js';
import { stagesOf } from './stages.js';
import { stamped } from './stamp.js';

export interface CheckOptions {
  /** The field manager. */
  manager: string;
  /** Most requests under way at once. Default 8. */
  concurrency?: number;
  /** The previous release's webhook configurations. Other kinds are ignored, so its whole inventory will do. */
  ownWebhooks?: readonly ObjectId[];
  /** Stamps each object with a digest of its content under this key, which the cluster must not know. */
  digestKey?: string;
  /** What the caller will prune afterwards. One that holds a node port which the set needs goes first. */
  departing?: readonly ObjectId[];
  /**
   * Stands in for `client.apply`, for a caller that adds owners or preconditions. It may be given a changed
   * copy of an object, and more than once. It must pass the options on, and let the server's errors through.
   */
  send?: (object: KubeObject, options: WriteOptions) => Promise<KubeObject>;
}

/** One set of objects on its way into one cluster. */
export interface Release {
  client: KubeClient;
  concurrency: number;
  dependencies: Dependencies;
  webhooks: OwnWebhooks;
  apply(object: KubeObject, options?: { dryRun: boolean }): Promise<KubeObject>;
}

export async function releaseOf(
  client: KubeClient,
  objects: readonly KubeObject[],
  {
    manager,
    concurrency = 8,
    ownWebhooks = [],
    digestKey,
    send = (...given) => client.apply(...given),
  }: CheckOptions,
): Promise<Release> {
  const webhooks = await OwnWebhooks.read(client, [...objects, ...ownWebhooks], manager);
  const timeoutMs = webhooks.writeTimeoutMs;
  return {
    client,
    concurrency,
    webhooks,
    dependencies: new Dependencies(objects),
    apply: (object, options) => send(stamped(object, digestKey), { manager, timeoutMs, ...options }),
  };
}

/** Undefined if the server cannot judge the object until more of the release is in place. */
export async function dryRun(release: Release, object: KubeObject): Promise<KubeObject | undefined> {
  const { dependencies, webhooks } = release;
  try {
    return await release.apply(object, { dryRun: true });
  } catch (error) {
    const undecided =
      webhooks.deadIn(error) !== undefined ||
      dependencies.explainsAbsence(object, error) ||
      dependencies.needsWorkload(object, error);
    if (undecided) return undefined;
    throw error;
  }
}

/**
 * Writes nothing. Throws one `Refused` error for all that the server would not take. Objects whose CRD
 * or namespace the set adds or changes are left to `applyInStages`.
 */
export async function checkAll(
  client: KubeClient,
  objects: readonly KubeObject[],
  options: CheckOptions,
): Promise<void> {
  const release = await releaseOf(client, objects, options);
  const { dependencies, concurrency } = release;
  const refusals = new Refusals();
  const check = (object: KubeObject): Promise<KubeObject | undefined> =>
    dryRun(release, object).catch((error: unknown) => refusals.note(object, error));

  const { foundations, rest, hooks } = stagesOf(objects);
  const needed = new Set(rest.flatMap((object) => dependencies.foundationsOf(object)));
  const unchanged = new Set<KubeObject>();
  await mapLimited(foundations, concurrency, async (foundation) => {
    const result = await check(foundation);
    if (!needed.has(foundation) || !result?.metadata.resourceVersion) return;
    const live = await client.get(foundation);
    if (live && effectOf(live) === effectOf(result)) unchanged.add(foundation);
  });

  const checkable = rest.filter((object) =>
    dependencies.foundationsOf(object).every((each) => unchanged.has(each)),
  );
  await mapLimited([...checkable, ...hooks], concurrency, check);
  refusals.throwIfAny();
}

/** The part of a foundation that decides how its objects are admitted. */
const effectOf = (foundation: KubeObject): string =>
  digestOf(
    isNamespace(foundation) ? [foundation.metadata.labels, foundation.metadata.annotations] : foundation.spec,
  );
