// The reasons to keep an object that can be read from its kind and metadata alone.

interface Metadata {
  annotations?: Record<string, string>;
  labels?: Record<string, string>;
}

interface Described {
  apiVersion: string;
  kind: string;
  metadata: Metadata & { name: string };
}

export const pruneAnnotation = 'pawl.dev/prune';
/** Set on an object that existed before Pawl first wrote to it. */
export const adoptedAnnotation = 'pawl.dev/adopted';

const fluxPrune = 'kustomize.toolkit.fluxcd.io/prune';
export const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

/** Helm and Flux ignore case and spaces here. A manifest may also hold a value that is not text. */
const plain = (value: unknown): string => String(value).trim().toLowerCase();

/** The annotation that asks for an object to be kept, if it has one. */
export function keepMarkOf({
  metadata: { annotations, labels },
}: {
  metadata: Metadata;
}): string | undefined {
  const own = annotations?.[pruneAnnotation];
  // A misspelt value must not be the reason that something is deleted.
  if (own !== undefined && plain(own) !== 'always') return `${pruneAnnotation}: never`;
  if (plain(annotations?.['helm.sh/resource-policy']) === 'keep') return 'helm.sh/resource-policy: keep';
  if ([annotations, labels].some((entries) => plain(entries?.[fluxPrune]) === 'disabled'))
    return `${fluxPrune}: disabled`;
  const argo = /\b(prune|delete)=(false|confirm)\b/i.exec(
    annotations?.['argocd.argoproj.io/sync-options'] ?? '',
  );
  return argo ? `argocd.argoproj.io/sync-options: ${argo[0]}` : undefined;
}

export const isPrunedAlways = ({ metadata }: Described): boolean =>
  plain(metadata.annotations?.[pruneAnnotation]) === 'always';

export const isStorage = ({ apiVersion, kind }: Pick<Described, 'apiVersion' | 'kind'>): boolean =>
  apiVersion === 'v1' && (kind === 'PersistentVolumeClaim' || kind === 'PersistentVolume');

export const isAdopted = (live: Described): boolean =>
  live.metadata.annotations?.[adoptedAnnotation] !== undefined && !isPrunedAlways(live);

/** Returns why an object is kept regardless of its contents, worded to follow "it is kept because". */
export function retentionOf(live: Described, shipped?: Described): string | undefined {
  const keepAnnotation = keepMarkOf(live);
  if (keepAnnotation) return `it is annotated ${keepAnnotation}`;
  if (shipped && keepMarkOf(shipped)) return 'it was shipped with an annotation that keeps it';
  if (isAdopted(live)) return 'it was there before the module shipped it';
  if (isStorage(live) && !isPrunedAlways(live))
    return `it may hold data, and is not annotated ${pruneAnnotation}: always`;
  const isNamespace = live.apiVersion === 'v1' && live.kind === 'Namespace';
  return isNamespace && systemNamespaces.includes(live.metadata.name)
    ? 'it belongs to Kubernetes'
    : undefined;
}
