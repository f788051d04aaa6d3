import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { idOf } from '../../lib/kube/objects.js';
import { rolloutKinds } from '../../operations/rollout/rules/types.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { withContext } from '../../lib/errors.js';
import { openControlPlane } from '../control-plane.js';
import { kubernetesUser } from '../identity.js';
import { aFewOf } from '../terminal.js';
import {
  type Check,
  failed,
  type Finding,
  ok,
  type CheckContext,
  type ServiceAccount,
  unread,
  warning,
} from './checks.js';
import { onControlPlane } from './control-plane.js';
import { describeRights, type NeededRight, neededRights, rbacFiles, type Right } from './needed-rights.js';

const seedRole = 'pawl-seed';

const userOf = ({ namespace, name }: ServiceAccount): string => `system:serviceaccount:${namespace}:${name}`;

async function isAllowed(cluster: KubeClient, right: Right, account?: ServiceAccount): Promise<boolean> {
  const kind = account ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const subject = account && {
    user: userOf(account),
    groups: ['system:serviceaccounts', `system:serviceaccounts:${account.namespace}`, 'system:authenticated'],
  };
  const { status } = await cluster.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: `/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`,
    body: { apiVersion: 'authorization.k8s.io/v1', kind, spec: { ...subject, resourceAttributes: right } },
  });
  return status.allowed;
}

async function lacking(
  cluster: KubeClient,
  needed: NeededRight[],
  account?: ServiceAccount,
): Promise<NeededRight[]> {
  const allowed = await mapLimited(needed, 16, ({ right }) => isAllowed(cluster, right, account));
  return needed.filter((_, index) => !allowed[index]);
}

const filesOf = (rights: NeededRight[]): string => [...new Set(rights.map(({ file }) => file))].join(' and ');

const listed = (rights: NeededRight[]): string => aFewOf(describeRights(rights.map(({ right }) => right)));

async function hasPolicies(cluster: KubeClient): Promise<boolean> {
  const options = { namespace: controlPlaneNamespace, metadataOnly: true };
  return !!(await cluster.list(rolloutKinds.RolloutPolicy, options).catch(ignoreAbsent))?.length;
}

async function judgeRights(cluster: KubeClient, checkContext: CheckContext): Promise<Finding> {
  const { flags, serviceAccount: account } = checkContext;
  const needed = (await neededRights(checkContext)).filter(
    ({ role }) => role !== seedRole || !flags['seed-kubeconfig'],
  );
  const [missing, who = 'the caller'] = await Promise.all([
    lacking(cluster, needed, account),
    account ? userOf(account) : kubernetesUser(checkContext.controlPlane),
  ]);
  // Pawl runs without the wiring and rollout rights, so they are required only if those features are in use.
  const optional: string[] = flags.given('enable-webhook-wiring') ? [] : [rbacFiles.wiring];
  let doubt: Finding | undefined;
  if (missing.some(({ file }) => file === rbacFiles.rollouts)) {
    const inUse = await hasPolicies(cluster).catch((error: unknown) => {
      doubt = unread(
        withContext('cannot tell whether RolloutPolicies are in use', error),
        onControlPlane.fix,
      );
    });
    if (!inUse) optional.push(rbacFiles.rollouts);
  }
  const vital = missing.filter(({ file }) => !optional.includes(file));
  if (vital.length > 0) {
    const other = account
      ? ''
      : ` If Pawl runs as someone else, add --service-account ${controlPlaneNamespace}/pawl.`;
    return failed(`${who} may not ${listed(vital)}`, `Grant the roles in ${filesOf(vital)}.${other}`);
  }
  if (doubt) return { ...doubt, detail: `${who} may not ${listed(missing)}; ${doubt.detail}` };
  if (missing.length === 0) return ok(`${who} has all ${needed.length} rights that these flags need`);
  return warning(
    `${who} has what is required, but may not ${listed(missing)}`,
    `Before using RolloutPolicies or WebhookWirings, grant the roles in ${filesOf(missing)}.`,
  );
}

/** Returns undefined if the ServiceAccount is known to exist. */
async function faultOfAccount(
  cluster: KubeClient,
  { namespace, name }: ServiceAccount,
): Promise<Finding | undefined> {
  try {
    if (await cluster.get(idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, name, namespace)))
      return undefined;
  } catch (error) {
    return unread(error, onControlPlane.fix);
  }
  const fix = `Correct --service-account, or apply ${rbacFiles.core}.`;
  return failed(`ServiceAccount ${namespace}/${name} does not exist`, fix);
}

async function checkRights(checkContext: CheckContext): Promise<Finding> {
  const cluster = await checkContext.controlPlane();
  const fault = checkContext.serviceAccount && (await faultOfAccount(cluster, checkContext.serviceAccount));
  if (fault?.status === 'failed') return fault;
  const rights = await judgeRights(cluster, checkContext);
  if (!fault || rights.status === 'failed') return rights;
  return warning(`${rights.detail}; ${fault.detail}`, rights.fix ?? fault.fix);
}

async function checkSeedRights(checkContext: CheckContext): Promise<Finding> {
  const seed = openControlPlane({ kubeconfig: checkContext.flags['seed-kubeconfig'] });
  const needed = (await neededRights(checkContext)).filter(({ role }) => role === seedRole);
  const missing = await lacking(seed, needed);
  if (missing.length === 0)
    return ok(`the user of --seed-kubeconfig has all ${needed.length} rights that shoots need`);
  return failed(
    `the user of --seed-kubeconfig may not ${listed(missing)}`,
    `On the seed, bind the role ${seedRole} of ${rbacFiles.shoots} to that user.`,
  );
}

export function rightsChecks(checkContext: CheckContext): Check[] {
  const { flags } = checkContext;
  const seed = {
    name: 'Seed rights',
    fix: "Check that the seed's API server is up, and --seed-kubeconfig.",
    run: () => checkSeedRights(checkContext),
  };
  return [
    { ...onControlPlane, name: 'Rights', run: () => checkRights(checkContext) },
    ...(flags['enable-shoots'] && flags['seed-kubeconfig'] ? [seed] : []),
  ];
}
