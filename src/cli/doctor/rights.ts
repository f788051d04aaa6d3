import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { idOf } from '../../lib/kube/objects.js';
import { rolloutKinds } from '../../operations/rollout/rules/types.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { withContext } from '../../lib/errors.js';
import { quote } from '../../lib/shell.js';
import { openControlPlane } from '../control-plane.js';
import { kubernetesUser } from '../identity.js';
import { accountOfUser, type ServiceAccount, userOf } from '../rights/account.js';
import {
  describeRights,
  type Grant,
  grantsOnSeed,
  grantsToRun,
  isDispensable,
  type Right,
  rightsFlags,
  rightsOf,
} from '../rights/needed.js';
import { aFewOf } from '../terminal.js';
import { type Check, failed, type Finding, ok, type CheckContext, unread, warning } from './checks.js';
import { onControlPlane } from './control-plane.js';

interface NeededRight {
  right: Right;
  /** Pawl runs without the rights of these two features, so they are required only if it is in use. */
  feature?: 'rollouts' | 'wiring';
}

function featureOf({ role, rule }: Grant): NeededRight['feature'] {
  if (role === 'webhook-wiring' || role === 'wired-namespace') return 'wiring';
  return role === 'rollouts' || rule.resources.includes('rolloutpolicies') ? 'rollouts' : undefined;
}

const neededIn = (grants: Grant[]): NeededRight[] =>
  grants.flatMap((grant) =>
    rightsOf(grant)
      .filter((right) => !isDispensable(grant, right))
      .map((right) => ({ right, feature: featureOf(grant) })),
  );

function grantCommand(account: ServiceAccount | undefined, words: string[]): string {
  const name = account ? quote(`${account.namespace}/${account.name}`) : '<namespace>/<name>';
  return `pawl rights --service-account ${[name, ...words.map(quote)].join(' ')} | kubectl apply -f -`;
}

/** The command that grants what is checked. It repeats only the flags that bear on rights. */
function remedyFor(account: ServiceAccount | undefined, { flags, leaseNamespace }: CheckContext): string {
  const words = rightsFlags.filter((name) => flags.given(name)).map((name) => `--${name}=${flags[name]}`);
  if (flags['leader-elect'] && leaseNamespace !== account?.namespace)
    words.push(`--leader-election-namespace=${leaseNamespace}`);
  return grantCommand(account, words.length > 0 ? ['--', ...words] : []);
}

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

const listed = (rights: NeededRight[]): string => aFewOf(describeRights(rights.map(({ right }) => right)));

async function hasPolicies(cluster: KubeClient): Promise<boolean> {
  const options = { namespace: controlPlaneNamespace, metadataOnly: true };
  return !!(await cluster.list(rolloutKinds.RolloutPolicy, options).catch(ignoreAbsent))?.length;
}

async function judgeRights(cluster: KubeClient, checkContext: CheckContext): Promise<Finding> {
  const { flags, serviceAccount: account } = checkContext;
  const needed = neededIn(await grantsToRun(checkContext));
  const [missing, who = 'the caller'] = await Promise.all([
    lacking(cluster, needed, account),
    account ? userOf(account) : kubernetesUser(checkContext.controlPlane),
  ]);
  const optional: NeededRight['feature'][] = flags.given('enable-webhook-wiring') ? [] : ['wiring'];
  let doubt: Finding | undefined;
  if (missing.some(({ feature }) => feature === 'rollouts')) {
    const inUse = await hasPolicies(cluster).catch((error: unknown) => {
      doubt = unread(
        withContext('cannot tell whether RolloutPolicies are in use', error),
        onControlPlane.fix,
      );
    });
    if (!inUse) optional.push('rollouts');
  }
  const vital = missing.filter(({ feature }) => !optional.includes(feature));
  const remedy = remedyFor(account ?? accountOfUser(who), checkContext);
  if (vital.length > 0) {
    const other = account ? '' : 'If Pawl runs as someone else, give doctor its --service-account. ';
    return failed(`${who} may not ${listed(vital)}`, `${other}Grant them with: ${remedy}`);
  }
  if (doubt) return { ...doubt, detail: `${who} may not ${listed(missing)}; ${doubt.detail}` };
  if (missing.length === 0) return ok(`${who} has all ${needed.length} rights that these flags need`);
  return warning(
    `${who} has what is required, but may not ${listed(missing)}`,
    `Before using RolloutPolicies or WebhookWirings, run: ${remedy}`,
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
  const fix = 'Correct --service-account, or create the account.';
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
  const needed = neededIn(await grantsOnSeed());
  const missing = await lacking(seed, needed);
  if (missing.length === 0)
    return ok(`the user of --seed-kubeconfig has all ${needed.length} rights that shoots need`);
  const account = accountOfUser(await kubernetesUser(async () => seed));
  return failed(
    `the user of --seed-kubeconfig may not ${listed(missing)}`,
    `On the seed, run: ${grantCommand(account, ['--seed'])}`,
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
