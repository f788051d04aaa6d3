// All that the CLI knows about particular kinds. A kind with no entry is shown from Temporal alone.
import { isLeftAlone } from '../../operations/kyma/rules/inputs.js';
import { controlPlaneNamespace, kymaKinds, labels, managedBy } from '../../operations/kyma/rules/names.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { annotationKeys } from '../../engine/annotations.js';
import { kinds } from '../../lib/kube/objects.js';
import type { OperationKind } from '../../engine/operation.js';
import { objectsNoteOf, verdictOf } from '../../operations/packages/rules/conditions.js';
import { packageKinds } from '../../operations/packages/rules/names.js';
import { isPaused } from '../../operations/packages/rules/revisions.js';
import { rolloutKinds } from '../../operations/rollout/rules/types.js';
import { authorityRef } from '../../operations/watcher/rules/names.js';
import { silenceKeys } from '../../operations/watcher/rules/silence.js';
import { wiringKind } from '../../operations/webhook/rules/types.js';
import type { Kind, KubeObject, ListOptions } from '../../lib/kube/types.js';

/** Where the control plane keeps the objects of one kind of operation. */
export interface ResourceLocation {
  /** An object is looked for in this order. */
  kinds: Kind[];
  /** Narrows the list, for a kind that has many other objects. */
  list?: ListOptions;
  /** Listed instead of all namespaces when the user has no right to that. */
  namespace?: string;
  /** For a kind whose operation and stored object are named differently: each name from the other. */
  names?: { shown(stored: string): string; stored(shown: string): string };
  /**
   * Its feature can be off, and then nobody needs the right to list it. A user without that right is shown the
   * other kinds without a complaint, unless they name this one or, with `unless-swept`, a sweep shows it is on.
   */
  optional?: true | 'unless-swept';
  /** Whether an object is Pawl's depends on flags that the CLI does not have, such as the seed's name. */
  shared?: boolean;
  /** Whether Pawl looks after this object. Default: it does. */
  includes?(object: KubeObject): boolean;
  /** Whether its owner asked for it to be left alone. */
  skipped?(object: KubeObject): boolean;
  /** Its status in a word, if that is not a `state` field. */
  status?(object: KubeObject): string | undefined;
  /** What its status says of the objects that it has adopted or kept. */
  objectsNote?(object: KubeObject): string | undefined;
  watcherSilentSince?(object: KubeObject): string | undefined;
}

const hasAnnotations = ({ metadata }: KubeObject): boolean =>
  Object.values(annotationKeys).some((key) => metadata.annotations?.[key] !== undefined);

const packageLocation = {
  optional: true as const,
  shared: true,
  skipped: isPaused,
  status: verdictOf,
  objectsNote: objectsNoteOf,
};

export const locations: Partial<Record<OperationKind, ResourceLocation>> = {
  kyma: {
    kinds: [kymaKinds.Kyma],
    namespace: controlPlaneNamespace,
    // A cluster can be a runtime too, and then holds that runtime's own Kyma.
    includes: ({ metadata }) => metadata.labels?.[labels.managedBy] !== managedBy.runtime,
    skipped: (kyma) => isLeftAlone(kyma as Kyma),
    watcherSilentSince: ({ metadata }) => metadata.annotations?.[silenceKeys.silentSince] || undefined,
  },
  watcher: { kinds: [kymaKinds.Watcher], namespace: controlPlaneNamespace, optional: 'unless-swept' },
  ca: {
    kinds: [kinds.Secret],
    list: { namespace: authorityRef.namespace, name: authorityRef.name, metadataOnly: true },
    optional: 'unless-swept',
    includes: hasAnnotations,
  },
  mandatory: {
    kinds: [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate],
    namespace: controlPlaneNamespace,
    includes: hasAnnotations,
  },
  rollout: {
    kinds: [rolloutKinds.Rollout],
    optional: true,
    namespace: controlPlaneNamespace,
    names: { shown: (name) => name.replace(/\.([^.]*)$/, '/$1'), stored: (name) => name.replace('/', '.') },
  },
  shoot: {
    kinds: [{ apiVersion: 'core.gardener.cloud/v1beta1', kind: 'Shoot' }],
    optional: true,
    shared: true,
  },
  provider: { kinds: [packageKinds.provider], ...packageLocation },
  configuration: { kinds: [packageKinds.configuration], ...packageLocation },
  webhook: { kinds: [wiringKind], namespace: controlPlaneNamespace, optional: true },
};

/** Nothing on the object says that Pawl looks after it. An open run still would. */
export const isUnclaimed = (kind: OperationKind, object: KubeObject): boolean =>
  !!locations[kind]?.shared && !hasAnnotations(object);
