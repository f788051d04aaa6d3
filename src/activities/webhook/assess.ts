// What a wiring still needs, judged from a survey. The plan, the sweep and the starter all ask here.
import { holdOf, stalenessOf } from '../../engine/annotations.js';
import { hasFinalizer, isDeleting, kinds, secretText } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import {
  asOwner,
  bridgeFor,
  claimantOf,
  claimed,
  claimOf,
  differs,
  needsBridge,
  serviceFor,
} from '../../operations/webhook/rules/objects.js';
import { isListed, staysWired } from '../../operations/webhook/rules/conversion.js';
import { type Reach, reachOf, reachRecord } from '../../operations/webhook/rules/reach.js';
import { wiringKeys, type WiringTask } from '../../operations/webhook/rules/types.js';
import { namesOf, wiringInputs } from '../../operations/webhook/rules/wiring.js';
import { ApiError, isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { classOf } from '../../lib/errors.js';
import { bundleFor, isCalled, keptAuthority, needsLeaf, needsTrust } from './certificates.js';
import { checkBackend } from './backend.js';
import { departingIn, hooksOf } from './callers.js';
import { readWiring, survey, type Clusters, type Survey } from './survey.js';

export const secretFor = ({ wiring }: Survey, which: 'authoritySecret' | 'servingSecret'): Secret => ({
  ...claimed(wiring, kinds.Secret, namesOf(wiring)[which], asOwner(wiring)),
  type: 'kubernetes.io/tls',
});

function bridgeIsPending({ wiring, service, hostedService, slice, crd }: Survey): boolean {
  if (!service || !hostedService || !slice) return true;
  const bridge = bridgeFor(wiring, service.spec.clusterIP, crd);
  return differs(bridge.service, hostedService) || differs(bridge.slice, slice);
}

/** Finds the Services and EndpointSlice that the wiring created before a URL replaced them. */
export function leftoversIn({ wiring, ...found }: Survey): Record<'management' | 'hosted', KubeObject[]> {
  const own = (...objects: (KubeObject | undefined)[]): KubeObject[] =>
    objects.filter((object): object is KubeObject => claimantOf(object) === claimOf(wiring));
  return {
    management: wiring.spec.service ? [] : own(found.service),
    hosted: needsBridge(wiring) ? [] : own(found.slice, found.hostedService),
  };
}

/** The reach without what has left the spec and been let go. */
export function remainingReach({ wiring, mutator, definitions }: Survey): Reach {
  const listed = wiring.spec.conversion?.customResourceDefinitions ?? [];
  return {
    mutating: !!wiring.spec.mutating || !!mutator,
    definitions: reachOf(wiring).definitions.filter(
      (name) => listed.includes(name) || definitions.some(({ metadata }) => metadata.name === name),
    ),
  };
}

/** Names the CRDs that have left the wiring, and could not be read without it. */
export const retainedIn = ({ wiring, definitions }: Survey): string[] =>
  definitions
    .filter((crd) => !isListed(wiring, crd) && staysWired(wiring, crd))
    .map(
      ({ metadata }) =>
        `CustomResourceDefinition ${metadata.name} stays wired until it has one version or another conversion`,
    );

/** A failed check counts as stopped, so that it shows in the wait and holds up no other task. */
export const hasStopped = async ({ controlPlane }: Clusters, found: Survey): Promise<boolean> =>
  isCalled(found) && !(await checkBackend(controlPlane, found.wiring).catch(() => undefined))?.done;

export function tasksFor(found: Survey, now: Date): WiringTask[] {
  const { wiring, legacy, isDisowned } = found;
  const authority = keptAuthority(found, now);
  const hooks = hooksOf(found);
  const service = serviceFor(wiring, found.deployment);
  const needed: Partial<Record<WiringTask, boolean>> = {
    finalizer:
      !hasFinalizer(wiring, wiringKeys.finalizer) ||
      wiring.metadata.annotations?.[wiringKeys.reach] !== reachRecord(remainingReach(found)),
    disconnect: Object.values(departingIn(found)).flat().length > 0,
    authority:
      !authority ||
      differs(secretFor(found, 'authoritySecret'), found.authority) ||
      secretText(found.authority, 'ca.crt') !== bundleFor(found, authority, now),
    trust: authority ? needsTrust(found, authority, now) : isCalled(found),
    serving:
      !authority ||
      needsLeaf(found, authority, now) ||
      differs(secretFor(found, 'servingSecret'), found.serving),
    service: !!service && differs(service, found.service),
    bridge: needsBridge(wiring) && bridgeIsPending(found),
    backend: (!isDisowned && !!legacy) || hooks.some(({ needsBackend }) => needsBackend),
    configuration: hooks.some(({ isPending }) => isPending),
    legacy: !isDisowned && !!legacy,
    prune: Object.values(leftoversIn(found)).flat().length > 0,
  };
  return (Object.keys(needed) as WiringTask[]).filter((task) => needed[task]);
}

/** Returns undefined on an API error, since the group may be installed later or its server be down. */
async function resourcesIn(
  client: KubeClient,
  group: string,
  version: string,
): Promise<string[] | undefined> {
  const path = group ? `/apis/${group}/${version}` : `/api/${version}`;
  try {
    return (await client.request<{ resources?: { name: string }[] }>({ path })).resources?.map(
      ({ name }) => name,
    );
  } catch (error) {
    if (error instanceof ApiError) return undefined;
    throw error;
  }
}

/** Finds rules with an unknown resource, such as `channel` for `channels`, which silently match nothing. */
async function idleResources({ wiring, target }: Survey): Promise<string[]> {
  const idle: string[] = [];
  const { rules = [], mutating } = wiring.spec;
  for (const { apiGroups, apiVersions, resources } of [...rules, ...(mutating?.rules ?? [])]) {
    if (resources.includes('webhookwirings')) idle.push('WebhookWirings are never sent to a wired webhook');
    const [group = '*', version = '*'] = [apiGroups[0], apiVersions[0]];
    if (apiGroups.length > 1 || apiVersions.length > 1 || group === '*' || version === '*') continue;
    const served = await resourcesIn(target, group, version);
    const unknown = resources.filter((name) => served && !name.includes('*') && !served.includes(name));
    idle.push(
      ...unknown.map(
        (name) => `${group || 'core'}/${version} has no resource ${name}, so its rule matches nothing`,
      ),
    );
  }
  return idle;
}

/** Faults that do not stop the wiring: a missing owner must not hold up a certificate's renewal. */
export async function warningsFor(found: Survey): Promise<string[]> {
  const {
    deployment,
    customResourceDefinition: crd,
    validatingWebhookConfiguration: owner,
  } = found.wiring.spec.owners ?? {};
  return [
    ...(deployment && !found.deployment ? [`the owner Deployment ${deployment} does not exist`] : []),
    ...(crd && !found.crd ? [`the owner CustomResourceDefinition ${crd} does not exist`] : []),
    ...(found.isDisowned
      ? [`the owner ValidatingWebhookConfiguration ${owner} does not exist, so no configuration is written`]
      : []),
    ...(found.wiring.spec.conversion?.customResourceDefinitions ?? [])
      .filter((name) => found.definitions.every(({ metadata }) => metadata.name !== name))
      .map((name) => `CustomResourceDefinition ${name} does not exist, so it has no conversion yet`),
    ...retainedIn(found),
    ...(await idleResources(found)),
  ];
}

/**
 * Why a wiring needs a run, if it does. It only reads, and a failure to read is itself a reason. Only workers
 * check the backend: a starter that could not reach a URL would start one run after another.
 */
export async function whyRunWiring(
  clusters: Clusters,
  ref: ObjectRef,
  { withBackend = false } = {},
): Promise<string | undefined> {
  try {
    // Without permission to read wirings the feature is off, and a run could never finish.
    const wiring = await readWiring(clusters.controlPlane, ref).catch((error: unknown) => {
      if (isForbidden(error)) return undefined;
      throw error;
    });
    if (!wiring || holdOf(wiring)) return undefined;
    if (isDeleting(wiring)) return hasFinalizer(wiring, wiringKeys.finalizer) ? 'deleting' : undefined;
    const now = new Date();
    const stale = stalenessOf(wiring, wiringInputs(wiring), now);
    if (stale) return stale;
    const found = await survey(clusters, wiring);
    const tasks = tasksFor(found, now);
    if (tasks.length > 0) return `to do: ${tasks.join(', ')}`;
    if (withBackend && (await hasStopped(clusters, found))) return 'its backend has stopped';
    const warnings = await warningsFor(found);
    return digestOf(warnings) === digestOf(wiring.status?.warnings ?? [])
      ? undefined
      : 'its warnings changed';
  } catch (error) {
    return classOf(error);
  }
}
