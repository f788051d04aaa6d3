// Which of a kubelet's certificate requests are approved: those that match what `pawl join` recorded.
import { isDeepStrictEqual } from 'node:util';
import type { RequestDescription } from '../../../../lib/pki/index.js';
import type { SigningRequest } from '../control-plane/kubeconfig-request.js';
import { joiningGroup, type Machine } from './machines.js';

const signers = {
  'kubernetes.io/kube-apiserver-client-kubelet': 'client auth',
  'kubernetes.io/kubelet-serving': 'server auth',
} as Record<string, string | undefined>;

const nodesGroup = 'system:nodes';
const userOf = ({ node }: Machine): string => `system:node:${node}`;

export type Verdict =
  /** `usesToken` says that the machine's token must be marked as used first. */
  | { type: 'Approved'; message: string; machine: Machine; usesToken: boolean }
  | { type: 'Denied'; message: string };

const denied = (message: string): Verdict => ({ type: 'Denied', message });

export const isUndecided = ({ spec, status }: SigningRequest): boolean =>
  Object.hasOwn(signers, spec.signerName) && !status?.conditions?.length;

function mismatchOf(
  { spec }: SigningRequest,
  asked: RequestDescription,
  machine: Machine,
): string | undefined {
  const purpose = signers[spec.signerName];
  const subject = [`CN=${userOf(machine)}`, `O=${nodesGroup}`];
  if (!isDeepStrictEqual(asked.subject.toSorted(), subject))
    return `the subject must be ${subject.join(', ')}`;
  const usages = spec.usages.filter((usage) => usage !== 'key encipherment').sort();
  if (!isDeepStrictEqual(usages, [purpose, 'digital signature'].sort()))
    return `the usages must be digital signature and ${purpose}`;
  const names = purpose === 'server auth' ? [`dns:${machine.node}`, `ip:${machine.address}`] : [];
  if (!isDeepStrictEqual(asked.alternativeNames.toSorted(), names))
    return `the alternative names must be ${names.join(', ') || 'empty'}`;
  return asked.hasMore ? 'the request has other extensions' : undefined;
}

/**
 * Returns undefined for a request that comes from neither a joined machine nor a token of Pawl's, which
 * another approver may judge. `asked` is undefined if the request cannot be read.
 */
export function judge(
  request: SigningRequest,
  asked: RequestDescription | undefined,
  machines: Machine[],
): Verdict | undefined {
  const { username, groups = [], signerName } = request.spec;
  const usesToken = groups.includes(joiningGroup);
  const machine = machines.find((each) =>
    usesToken
      ? username === `system:bootstrap:${each.tokenId}`
      : username === userOf(each) && groups.includes(nodesGroup),
  );
  if (!machine) return usesToken ? denied('the token is not the latest of any machine') : undefined;
  if (!asked) return denied('the request cannot be read');
  if (usesToken && signers[signerName] !== 'client auth')
    return denied('a token gets only a client certificate');
  if (usesToken && machine.key && machine.key !== asked.keyDigest)
    return denied('the token has been used; run "pawl join" again');
  const mismatch = mismatchOf(request, asked, machine);
  if (mismatch) return denied(mismatch);
  return { type: 'Approved', message: `it matches the record of node ${machine.node}`, machine, usesToken };
}
