// Judges a module without a cluster: by the rules of an install that need none, and for authors' usual slips.
import { z } from 'zod';
import { parseImage } from '../../operations/kyma/rules/localize.js';
import { runtimeNamespace } from '../../operations/kyma/rules/names.js';
import { adaptedPodOf, pullSecretVariable } from '../../operations/kyma/rules/render.js';
import type { ManagerWorkload } from '../../operations/kyma/rules/types.js';
import { digestOf } from '../../lib/digest.js';
import { messageOf } from '../../lib/errors.js';
import { groupsOf } from '../../lib/groups.js';
import { clashesOf } from '../../lib/kube/apply/check-names.js';
import { asDeclared } from '../../lib/kube/apply/check-schema.js';
import { type Crd, crdsIn, isCrd, isNamespace } from '../../lib/kube/apply/kinds.js';
import { setOnceFieldsOf } from '../../lib/kube/apply/left-alone.js';
import { normalized } from '../../lib/kube/apply/normalize.js';
import { checkReplaceAnnotation } from '../../lib/kube/apply/replace.js';
import { describe, groupKindOf, groupOf, keyOf } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { systemNamespaces } from '../../lib/retention.js';
import { firstIssue } from '../../lib/schema.js';
import { aFewOf } from '../terminal.js';
import type { Shipped } from './files.js';
import type { Finding } from './finding.js';
import { helmFindings } from './helm.js';
import { containersOf } from './images.js';
import { isNamespaced, kindMeantBy } from './scopes.js';

export interface Content {
  shipped: Shipped[];
  defaultCr?: Shipped;
  manager?: ManagerWorkload;
}

type Crds = Map<string, Crd>;

const text = z.string('must be text: put it in quotes').nullish();
const texts = z.record(z.string(), text).nullish();
const metadata = z.object({ labels: texts, annotations: texts }).nullish();
const env = z.array(z.object({ name: z.string(), value: text })).nullish();
const containers = z.array(z.object({ image: text, env })).nullish();
const spec = z.object({ containers, initContainers: containers });

/** The parts of an object that Pawl itself reads. The rest is for the API server to judge. */
const shapes = {
  any: z.object({ metadata }),
  workload: z.object({ metadata, spec: z.object({ template: z.object({ metadata, spec }) }) }),
  crd: z.object({
    metadata,
    spec: z.object({
      group: z.string(),
      scope: z.enum(['Namespaced', 'Cluster']),
      names: z.object({ kind: z.string(), plural: z.string(), shortNames: z.array(z.string()).nullish() }),
      versions: z.array(z.object({ name: z.string() })).min(1),
    }),
  }),
};

const at = ({ source, object }: Shipped, { message, isWarning }: Finding): Finding => ({
  message: `${source}: ${describe(object)}: ${message}`,
  isWarning,
});

function* refusalBy(rule: () => unknown): Generator<Finding> {
  try {
    rule();
  } catch (error) {
    yield { message: messageOf(error) };
  }
}

function shapeFindings(object: KubeObject): Finding[] {
  const helm = [...helmFindings(object)];
  if (helm.some(({ isWarning }) => !isWarning)) return helm;
  const { error } =
    shapes[isCrd(object) ? 'crd' : adaptedPodOf(object) ? 'workload' : 'any'].safeParse(object);
  return error ? [...helm, { message: firstIssue(error) }] : helm;
}

function* objectFindings(object: KubeObject, crds: Crds): Generator<Finding> {
  yield* refusalBy(() => checkReplaceAnnotation(object));
  yield* refusalBy(() => setOnceFieldsOf(object));
  const crd = crds.get(groupKindOf(object));
  if (crd) yield* refusalBy(() => asDeclared(object, crd));
  if (isCrd(object)) {
    const { names, group } = (object as Crd).spec!;
    const wanted = `${names!.plural}.${group}`;
    if (object.metadata.name !== wanted) yield { message: `its name must be ${wanted}` };
  }
  for (const { image, env } of containersOf(object)) {
    if (image && /^[^@]*$/.test(image) && /^[^:]*$|:(latest|main)$/.test(parseImage(image)?.key ?? ':'))
      yield { message: `the image ${image} can change without a release`, isWarning: true };
    if (env?.some(({ name }) => name === pullSecretVariable))
      yield {
        message: `it sets ${pullSecretVariable}, which --skr-image-pull-secret may refuse`,
        isWarning: true,
      };
  }
}

function duplicateFindings(applied: Shipped[]): Finding[] {
  return groupsOf(applied, ({ object }) => keyOf(object)).flatMap(([first, ...others]) =>
    others.map((other) => {
      const isWarning = digestOf(other.object) === digestOf(first.object);
      const where = other.source === first.source ? 'it is there twice' : `it is also in ${first.source}`;
      return at(other, { message: isWarning ? where : `${where}, with other content`, isWarning });
    }),
  );
}

function kindFindings(applied: Shipped[], crds: Crds): Finding[] {
  const unknown = applied.filter(({ object }) => isNamespaced(object, crds) === undefined);
  return groupsOf(unknown, ({ object }) => groupKindOf(object)).map(([first]) => {
    const meant = kindMeantBy(first.object, crds);
    const absent = `the manifest has no CRD for ${groupKindOf(first.object)}, so each cluster must know that kind already`;
    return at(
      first,
      meant ? { message: `its kind is spelt ${meant}` } : { message: absent, isWarning: true },
    );
  });
}

function* namespaceFindings(objects: KubeObject[], crds: Crds): Generator<Finding> {
  const namespaced = objects.filter((object) => isNamespaced(object, crds));
  const astray = namespaced.filter(({ metadata }) => !metadata.namespace).map(describe);
  if (astray.length > 0)
    yield { message: `these name no namespace, and go to "default": ${aFewOf(astray)}`, isWarning: true };
  const shipped = objects.filter(isNamespace).map(({ metadata }) => metadata.name);
  const present = [...shipped, ...systemNamespaces, runtimeNamespace];
  for (const namespace of new Set(namespaced.map(({ metadata }) => metadata.namespace))) {
    if (namespace && !present.includes(namespace))
      yield {
        message: `the namespace ${namespace} is not in the manifest, so each cluster must have it already`,
        isWarning: true,
      };
  }
}

function* defaultCrFindings(resource: KubeObject, objects: KubeObject[], crds: Crds): Generator<Finding> {
  const crd = crds.get(groupKindOf(resource));
  if (crd) yield* refusalBy(() => asDeclared(resource, crd));
  else
    yield {
      message: `the manifest has no CRD for ${groupKindOf(resource)}. Helm prints CRDs only with --include-crds`,
    };
  const id = keyOf(
    normalized(
      {
        ...resource,
        metadata: { ...resource.metadata, namespace: resource.metadata.namespace || runtimeNamespace },
      },
      isNamespaced(resource, crds),
    ),
  );
  if (objects.some((object) => keyOf(object) === id))
    yield { message: "it is in the manifest too, so Pawl would undo users' edits of it" };
}

const isManager = (object: KubeObject, { group, kind, name, namespace }: ManagerWorkload): boolean =>
  groupOf(object) === group &&
  object.kind === kind &&
  object.metadata.name === name &&
  (!namespace || object.metadata.namespace === namespace);

export function findingsIn({ shipped, defaultCr, manager }: Content): Finding[] {
  const shape = [...shipped, ...(defaultCr ? [defaultCr] : [])].flatMap((each) =>
    shapeFindings(each.object).map((finding) => at(each, finding)),
  );
  // The other rules rely on the shapes.
  if (shape.some(({ isWarning }) => !isWarning)) return shape;

  const written = shipped.map(({ object }) => object);
  const crds = crdsIn(written);
  const applied = shipped.map(({ source, object }) => ({
    source,
    object: normalized(object, isNamespaced(object, crds)),
  }));
  const objects = applied.map(({ object }) => object);
  const clashes = new Map(clashesOf(objects.filter(isCrd), objects.filter(isCrd)));
  return [
    ...shape,
    ...applied.flatMap((each) => {
      const clash = clashes.get(each.object);
      return [...objectFindings(each.object, crds), ...(clash ? [{ message: clash }] : [])].map((finding) =>
        at(each, finding),
      );
    }),
    ...kindFindings(applied, crds),
    ...duplicateFindings(applied),
    ...namespaceFindings(written, crds),
    ...(defaultCr
      ? [...defaultCrFindings(defaultCr.object, objects, crds)].map((each) => at(defaultCr, each))
      : []),
    ...(manager && !objects.some((object) => isManager(object, manager))
      ? [{ message: `the manager, ${manager.kind} ${manager.name}, is not in the manifest` }]
      : []),
  ];
}
