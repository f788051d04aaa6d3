import { randomInt } from 'node:crypto';
import { isIP } from 'node:net';
import { InvalidArgumentError, type Command } from 'commander';
import type { ObjectRef } from '../engine/operation.js';
import { PawlError } from '../lib/errors.js';
import { accessFromText } from '../lib/kube/access.js';
import { connect } from '../lib/kube/client.js';
import { idOf, kinds } from '../lib/kube/objects.js';
import type { KubeClient } from '../lib/kube/types.js';
import { canonicalIp } from '../lib/pki/describe.js';
import { idPatternOf } from '../operations/index.js';
import { validitySeconds } from '../operations/shoot/rules/control-plane/kubeconfig-request.js';
import { joinScript } from '../operations/shoot/rules/nodes/join-script.js';
import {
  bootstrapToken,
  joinSettingsId,
  machineIdOf,
  machineRecord,
  tokenIdOf,
  type JoinConfigMap,
  type JoinSettings,
  type MachineRecord,
} from '../operations/shoot/rules/nodes/machines.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';
import { durationOption, requestKubeconfig, timeoutOption } from './kubeconfig.js';
import { takeObject } from './object-name.js';

interface Options extends ClusterOptions {
  node: string;
  address: string;
  pool?: string;
  /** In milliseconds, as is `timeout`. */
  expiration: number;
  timeout: number;
}

const asCommand = { manager: 'pawl' };

function nodeName(text: string): string {
  const isName =
    text.length <= 63 && text.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
  if (!isName || isIP(text))
    throw new InvalidArgumentError('Expected a host name in lower case, of at most 63 characters.');
  return text;
}

function address(text: string): string {
  if (!isIP(text)) throw new InvalidArgumentError('Expected an IP address.');
  return canonicalIp(text);
}

/** In the alphabet of bootstrap tokens. */
const randomWord = (length: number): string =>
  Array.from({ length }, () => randomInt(36).toString(36)).join('');

function forPool(settings: JoinSettings, poolName: string | undefined): JoinSettings {
  if (poolName === undefined) return settings;
  const pool = settings.pools.find(({ name }) => name === poolName);
  const names = settings.pools.map(({ name }) => name).join(', ');
  if (!pool) throw new PawlError('NotFound', `the shoot has no pool ${poolName}, only ${names}`);
  return { ...settings, kubelet: pool.kubelet ?? settings.kubelet };
}

async function invite(shoot: KubeClient, { node, address, pool, expiration }: Options): Promise<string> {
  const stored = await shoot.get<JoinConfigMap>(joinSettingsId);
  if (!stored)
    throw new PawlError(
      'NotFound',
      'the shoot takes no nodes: it has no worker pool, or must be reconciled first',
    );
  const settings = forPool(JSON.parse(stored.data.settings) as JoinSettings, pool);
  const earlier = await shoot.get<MachineRecord>(machineIdOf(node));
  if (!earlier && (await shoot.get(idOf(kinds.Node, node), { metadataOnly: true })))
    throw new PawlError('Conflict', `the shoot has a node ${node} that did not join by this command`);

  const [tokenId, secret] = [randomWord(6), randomWord(16)];
  const machine = { node, address, tokenId, key: '', trust: stored.data.trust };
  const expiresAt = new Date(Date.now() + expiration);
  await shoot.apply(machineRecord(machine), asCommand);
  await shoot.create(bootstrapToken(machine, secret, expiresAt), asCommand);
  if (earlier) await shoot.delete(tokenIdOf(earlier.data.tokenId));
  return joinScript(settings, machine, `${tokenId}.${secret}`, expiresAt);
}

async function printScript(ref: ObjectRef, options: Options): Promise<void> {
  const briefly = { expiration: validitySeconds.least * 1000, timeout: options.timeout };
  const kubeconfig = await requestKubeconfig(openControlPlane(options), ref, briefly);
  const shoot = connect(accessFromText(kubeconfig));
  process.stdout.write(await invite(shoot, options).finally(() => shoot.close()));
}

export function define(command: Command): void {
  takeObject(command, '<object>', `${idPatternOf('shoot')}, or its name if that is unique`, ['shoot'])
    .requiredOption('--node <name>', "the node's name", nodeName)
    .requiredOption('--address <ip>', "the machine's address, at which the API server reaches it", address)
    .option('--pool <name>', "take the kubelet's settings from this worker pool")
    .addOption(
      durationOption('--expiration', 'how long the token works', { least: 120, usual: 900, most: 7200 }),
    )
    .addOption(timeoutOption())
    .addOption(kubeconfigOption())
    .action(printScript);
}
