// Answers `pawl kubeconfig`. No workflow takes part: a request that is lost is simply made again.
import pLimit from 'p-limit';
import { idOf } from '../../../lib/kube/objects.js';
import { adminGroups } from '../../../operations/shoot/rules/control-plane/certificates.js';
import {
  clustersKey,
  isAnswered,
  levelKey,
  requestLabels,
  shootOfSigner,
  signingRequestKind,
  validitySeconds,
  type AccessLevel,
  type ShootName,
  type SigningRequest,
} from '../../../operations/shoot/rules/control-plane/kubeconfig-request.js';
import { viewerGroups } from '../../../operations/shoot/rules/control-plane/viewer-role.js';
import { ownerOf } from '../../../operations/shoot/rules/move.js';
import { gardenKinds, type Shoot } from '../../../operations/shoot/rules/types.js';
import { retryOnConflict } from '../../../lib/kube/edits.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { requestedKeyOf } from '../../../lib/pki/index.js';
import { classOf, messageOf, PawlError } from '../../../lib/errors.js';
import type { Logger } from '../../../lib/log.js';
import { despiteFreeze } from '../../runner/freeze.js';
import { grantAdmin, type AdminGrant } from './admin-credentials.js';
import { asPawl, type SeedContext } from './common.js';

export interface SignerOptions {
  seedName: string;
  log: Logger;
  signal: AbortSignal;
}

/** Asks the garden's authorizers about the user that its API server recorded in the request. */
async function mayDo(
  garden: KubeClient,
  { spec }: SigningRequest,
  resourceAttributes: object,
): Promise<boolean> {
  const { username: user, uid, groups, extra } = spec;
  const review = await garden.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
    body: { spec: { user, uid, groups, extra, resourceAttributes } },
  });
  return review.status.allowed;
}

async function addCondition(
  garden: KubeClient,
  request: SigningRequest,
  condition: { type: 'Approved' | 'Denied' | 'Failed'; reason: string; message: string },
): Promise<SigningRequest> {
  const { conditions = [] } = request.status ?? {};
  if (conditions.some(({ type }) => type === condition.type)) return request;
  const status = { conditions: [...conditions, { ...condition, status: 'True' }] };
  const subresource = condition.type === 'Failed' ? 'status' : 'approval';
  return garden.replace<SigningRequest>({ ...request, status }, { ...asPawl, subresource });
}

/** Returns the highest level that the user asks for and may have. */
async function authorize(
  garden: KubeClient,
  request: SigningRequest,
  { namespace, name, viewer }: ShootName,
): Promise<AccessLevel> {
  const right = { verb: 'create', group: 'core.gardener.cloud', resource: 'shoots', namespace, name };
  const may = (level: AccessLevel): Promise<boolean> =>
    mayDo(garden, request, { ...right, subresource: `${level}kubeconfig` });
  if (await may('admin')) return viewer ? 'viewer' : 'admin';
  if (await may('viewer')) return 'viewer';
  throw new PawlError(
    'Forbidden',
    `user "${request.spec.username}" may not create shoots/adminkubeconfig for ${namespace}/${name}, nor shoots/viewerkubeconfig`,
  );
}

type Grant = AdminGrant & { level: AccessLevel };

/** Authorizes and signs a request. Returns undefined if the shoot belongs to another seed. */
async function decide(
  context: SeedContext,
  request: SigningRequest,
  seedName: string,
): Promise<Grant | undefined> {
  const { garden } = context;
  const { signerName, username = '', expirationSeconds = validitySeconds.usual } = request.spec;
  const target = shootOfSigner(signerName);
  if (!target) return undefined;
  const { name, namespace } = target;

  // Authorize before reading the Shoot, so that a refusal does not reveal whether it exists.
  const level = await authorize(garden, request, target);
  const shoot = await garden.get<Shoot>(idOf(gardenKinds.Shoot, name, namespace));
  if (!shoot) throw new PawlError('NotFound', `Shoot ${namespace}/${name} does not exist`);
  if ((ownerOf(shoot) ?? seedName) !== seedName) return undefined;
  const { technicalID, advertisedAddresses = [] } = shoot.status ?? {};
  if (!technicalID) throw new PawlError('NotFound', `Shoot ${namespace}/${name} has no control plane yet`);

  const isOperator = await mayDo(garden, request, { verb: 'list', resource: 'secrets' });
  const groups = level === 'admin' ? adminGroups : viewerGroups;
  const grant = await grantAdmin(
    context,
    { name, namespace, technicalId: technicalID },
    {
      user: username,
      level,
      group: isOperator ? groups.system : groups.project,
      publicKey: requestedKeyOf(Buffer.from(request.spec.request, 'base64').toString()),
      validitySeconds: Math.min(expirationSeconds, validitySeconds.most),
      addresses: advertisedAddresses,
    },
  );
  return { ...grant, level };
}

async function answer(context: SeedContext, name: string, { seedName, log }: SignerOptions): Promise<void> {
  const { garden } = context;
  const request = await garden.get<SigningRequest>(idOf(signingRequestKind, name));
  if (!request || isAnswered(request)) return;
  const fields = { user: request.spec.username, signer: request.spec.signerName };

  let grant: Grant | undefined;
  try {
    grant = await decide(context, request, seedName);
  } catch (error) {
    const [reason, message] = [classOf(error), messageOf(error)];
    const approved = request.status?.conditions?.some(({ type }) => type === 'Approved');
    await addCondition(garden, request, {
      type: reason === 'Forbidden' && !approved ? 'Denied' : 'Failed',
      reason,
      message,
    });
    return log.info({ ...fields, error: message }, 'refused a kubeconfig');
  }
  if (!grant) return;

  const { certificate, level, ...clusters } = grant;
  // The resourceVersion ties each write to the request that was reviewed, not a later one of that name.
  const { resourceVersion } = request.metadata;
  const metadata = {
    resourceVersion,
    annotations: { [clustersKey]: JSON.stringify(clusters), [levelKey]: level },
  };
  const annotated = await garden.patch<SigningRequest>(request, { metadata }, asPawl);
  const approval = {
    type: 'Approved',
    reason: 'Authorized',
    message: `The user may have the shoot's ${level} kubeconfig.`,
  } as const;
  const approved = await addCondition(garden, annotated, approval);
  const status = { ...approved.status, certificate: Buffer.from(certificate).toString('base64') };
  await garden.replace({ ...approved, status }, { ...asPawl, subresource: 'status' });
  log.info({ ...fields, access: level }, 'issued a kubeconfig');
}

/** Resolves once it is watching, and ends with the signal. */
export function signKubeconfigRequests(context: SeedContext, options: SignerOptions): Promise<void> {
  const { log, signal } = options;
  const limited = pLimit(4);
  return context.garden.watch<SigningRequest>(signingRequestKind, {
    signal,
    labels: requestLabels,
    changed(request, previous) {
      if (isAnswered(request) || previous?.metadata.uid === request.metadata.uid) return;
      const { name } = request.metadata;
      // Whoever is on call needs a way into a shoot during a freeze too.
      limited(() => despiteFreeze(() => retryOnConflict(() => answer(context, name, options)))).catch(
        (error: unknown) =>
          log.warn({ request: name, error: messageOf(error) }, 'could not answer a kubeconfig request'),
      );
    },
    failed: (error) => log.warn({ error: error.message }, 'the watch of kubeconfig requests failed'),
  }).synced;
}
