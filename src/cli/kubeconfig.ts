import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { dump } from 'js-yaml';
import type { ObjectRef } from '../engine/operation.js';
import { idPatternOf } from '../operations/index.js';
import {
  clustersKey,
  isAnswered,
  levelKey,
  refusalOf,
  requestLabels,
  signerNameOf,
  signingRequestKind,
  validitySeconds,
  type ShootName,
  type SigningRequest,
} from '../operations/shoot/rules/control-plane/kubeconfig-request.js';
import {
  embeddedUser,
  kubeconfigOf,
  type KubeconfigParts,
} from '../operations/shoot/rules/control-plane/kubeconfig.js';
import type { KubeClient } from '../lib/kube/types.js';
import { generateKey, signingRequestFor } from '../lib/pki/index.js';
import { formatDuration, parseDuration } from '../lib/duration.js';
import { errorClasses } from '../lib/error-classes.js';
import { classOf, PawlError, withContext } from '../lib/errors.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';
import { takeObject } from './object-name.js';

interface Options extends ClusterOptions {
  /** In milliseconds, as is `timeout`. */
  expiration: number;
  timeout: number;
  viewer?: boolean;
}

export function durationOption(flag: string, help: string, seconds: typeof validitySeconds): Option {
  const [least, usual, most] = [seconds.least * 1000, seconds.usual * 1000, seconds.most * 1000];
  const range = `from ${formatDuration(least)} to ${formatDuration(most)}`;
  return new Option(`${flag} <duration>`, `${help}, ${range}`)
    .default(usual, formatDuration(usual))
    .argParser((text) => {
      const ms = parseDuration(text) ?? NaN;
      if (!(ms >= least && ms <= most)) throw new InvalidArgumentError(`Expected a duration ${range}.`);
      return ms;
    });
}

async function submit(
  garden: KubeClient,
  shoot: ShootName,
  key: string,
  validityMs: number,
): Promise<SigningRequest> {
  const request: SigningRequest = {
    ...signingRequestKind,
    metadata: { name: `pawl-kubeconfig-${randomUUID()}`, labels: requestLabels },
    spec: {
      signerName: signerNameOf(shoot),
      request: Buffer.from(await signingRequestFor(key)).toString('base64'),
      expirationSeconds: Math.floor(validityMs / 1000),
      usages: ['digital signature', 'client auth'],
    },
  };
  return garden.create<SigningRequest>(request, { manager: 'pawl' }).catch((error: unknown) => {
    if (classOf(error) !== 'Forbidden') throw error;
    throw withContext('asking for a kubeconfig takes the ClusterRole pawl:kubeconfig-requester', error);
  });
}

async function awaitAnswer(
  garden: KubeClient,
  request: SigningRequest,
  timeoutMs: number,
): Promise<SigningRequest> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(100)) {
    const live = await garden.get<SigningRequest>(request);
    if (!live) throw new PawlError('NotFound', 'the request was deleted before it was answered');
    if (isAnswered(live)) return live;
  }
  const advice = "is Pawl running with --enable-shoots for this Shoot's seed?";
  throw new PawlError('TimedOut', `nobody answered within ${formatDuration(timeoutMs)}: ${advice}`);
}

/** Returns an admin kubeconfig, if Pawl finds that the caller may have one. */
export async function requestKubeconfig(
  garden: KubeClient,
  shoot: ObjectRef,
  options: Options,
): Promise<string> {
  const key = await generateKey();
  const answer = await awaitAnswer(
    garden,
    await submit(garden, { ...shoot, viewer: options.viewer }, key, options.expiration),
    options.timeout,
  );
  const refusal = refusalOf(answer);
  if (refusal) {
    const errorClass = errorClasses.find((known) => known === refusal.reason) ?? 'Rejected';
    throw new PawlError(errorClass, refusal.message ?? 'the request was refused');
  }

  if (!options.viewer && answer.metadata.annotations?.[levelKey] === 'viewer')
    process.stderr.write("This is a viewer's kubeconfig: you may not create shoots/adminkubeconfig.\n");
  const certificate = Buffer.from(answer.status?.certificate ?? '', 'base64').toString();
  const clusters = JSON.parse(answer.metadata.annotations?.[clustersKey] ?? '') as Omit<
    KubeconfigParts,
    'user'
  >;
  return dump(kubeconfigOf({ ...clusters, user: embeddedUser({ certificate, key }) }), { lineWidth: -1 });
}

async function printKubeconfig(shoot: ObjectRef, options: Options): Promise<void> {
  process.stdout.write(await requestKubeconfig(openControlPlane(options), shoot, options));
}

export const timeoutOption = (): Option =>
  durationOption('--timeout', 'how long to wait for it', { least: 1, usual: 30, most: 600 });

export function define(command: Command): void {
  takeObject(command, '<object>', `${idPatternOf('shoot')}, or its name if that is unique`, ['shoot'])
    .addOption(durationOption('--expiration', 'how long it works', validitySeconds))
    .addOption(timeoutOption())
    .option('--viewer', 'read-only, without Secrets and encrypted resources')
    .addOption(kubeconfigOption())
    .action(printKubeconfig);
}
