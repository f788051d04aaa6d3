import { mapLimited } from '../../../lib/concurrency.js';
import { controlLoop } from '../../../lib/control-loop.js';
import { digestOf } from '../../../lib/digest.js';
import { messageOf } from '../../../lib/errors.js';
import { listServed } from '../../../lib/kube/client.js';
import { ignoreAbsent } from '../../../lib/kube/errors.js';
import { keyOf, kinds, withoutManagedFields } from '../../../lib/kube/objects.js';
import type { Kind, KubeObject, ListOptions } from '../../../lib/kube/types.js';
import { roles } from '../../../operations/shoot/rules/garden-secrets.js';
import { inUseLabel, objectsInUse, referencesOf } from '../../../operations/shoot/rules/in-use.js';
import { annotations, fieldManager, labels } from '../../../operations/shoot/rules/names.js';
import {
  gardenKinds,
  type CredentialsBinding,
  type Project,
  type SecretBinding,
  type Seed,
  type Shoot,
} from '../../../operations/shoot/rules/types.js';
import type { TenantsDeps } from './types.js';

/** Lists a kind from its watch, or from the server if asked to or if the watch is behind. */
type Source<T> = (from: 'watch' | 'server') => Promise<T[]>;

const key = 'objects in use';
const writesAtOnce = 4;

/** Any other annotation of a Secret may hold its whole content, which must not stay in memory. */
function slim<T extends KubeObject>(object: T): T {
  const domain = object.metadata.annotations?.[annotations.dnsDomain];
  const kept = domain ? { [annotations.dnsDomain]: domain } : undefined;
  return withoutManagedFields({ ...object, metadata: { ...object.metadata, annotations: kept } });
}

export function markObjectsInUse(deps: TenantsDeps): void {
  const { garden, log, signal, retryMs } = deps;
  const loop = controlLoop(pass, deps);

  function source<T extends KubeObject>(
    kind: Kind,
    options: ListOptions = {},
    aspect = ({ metadata }: T): unknown => [metadata.generation, metadata.labels],
  ): Source<T> {
    const watched = garden.watch<T>(kind, {
      ...options,
      signal,
      keep: slim,
      changed(object, previous) {
        if (!previous || digestOf(aspect(object)) !== digestOf(aspect(previous))) loop.wake(key);
      },
      deleted: () => loop.wake(key),
      failed: (error) =>
        log.warn({ kind: kind.kind, error: error.message }, `a watch of ${key} is recovering`),
    });
    return async (from) =>
      from === 'watch' && watched.isCurrent() ? watched.all() : listServed<T>(garden, kind, options);
  }

  const shoots = source<Shoot>(gardenKinds.Shoot, {}, (shoot) => [
    referencesOf(shoot),
    shoot.spec.dns?.domain,
  ]);
  const seeds = source<Seed>(gardenKinds.Seed);
  const projects = source<Project>(gardenKinds.Project);
  const secretBindings = source<SecretBinding>(gardenKinds.SecretBinding);
  const credentialsBindings = source<CredentialsBinding>(gardenKinds.CredentialsBinding);
  const domainRoles = { [labels.role]: [roles.internalDomain, roles.defaultDomain] };
  const domainSecrets = source(kinds.Secret, { labels: domainRoles, metadataOnly: true });
  const markable: Source<KubeObject>[] = [
    ...[seeds, projects, secretBindings, credentialsBindings],
    source(gardenKinds.CloudProfile, { metadataOnly: true }),
    source(kinds.Secret, { hasLabels: [inUseLabel], metadataOnly: true }),
  ];

  const readUsed = async (from: 'watch' | 'server'): Promise<Map<string, KubeObject>> =>
    objectsInUse({
      shoots: await shoots(from),
      seeds: await seeds(from),
      projects: await projects(from),
      bindings: [...(await secretBindings(from)), ...(await credentialsBindings(from))],
      domainSecrets: await domainSecrets(from),
    });

  /** One object that refuses its label must not keep the others from getting theirs. */
  async function label(objects: KubeObject[], value: string | null): Promise<void> {
    const patch = { metadata: { labels: { [inUseLabel]: value } } };
    await mapLimited(objects, writesAtOnce, (object) =>
      garden
        .patch(object, patch, { manager: fieldManager })
        .catch(ignoreAbsent)
        .catch((error: unknown) =>
          log.warn({ object: keyOf(object), error: messageOf(error) }, 'could not mark an object'),
        ),
    );
  }

  async function pass(): Promise<void> {
    const marked = (await Promise.all(markable.map((list) => list('watch'))))
      .flat()
      .filter(({ metadata }) => metadata.labels?.[inUseLabel] !== undefined);
    const markedKeys = new Set(marked.map(keyOf));
    const used = await readUsed('watch');
    await label(
      [...used.values()].filter((object) => !markedKeys.has(keyOf(object))),
      'true',
    );
    const unused = marked.filter((object) => !used.has(keyOf(object)));
    if (unused.length > 0) {
      // This acts on an absence, which a watch cannot vouch for.
      const stillUsed = await readUsed('server');
      await label(
        unused.filter((object) => !stillUsed.has(keyOf(object))),
        null,
      );
    }
  }

  // Nothing announces a Secret that is created after whatever names it.
  const timer = setInterval(() => loop.wake(key), retryMs).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
}
