// Moves a shoot's API server to its newest keys, one safe change at a time. Each change is stored before it is
// deployed, and is made only while every pod runs the one before. So it can be interrupted anywhere.
import { z } from 'zod';
import { readRecord } from '../../../engine/annotations.js';
import type { WaitResult } from '../../../engine/operation.js';
import { annotate } from '../../../lib/kube/edits.js';
import { isLive } from '../../../lib/kube/health/pod.js';
import type { Secret } from '../../../lib/kube/types.js';
import { isOverlapping } from '../../../operations/shoot/rules/control-plane/authorities.js';
import {
  isSame,
  mixedResourcesOf,
  narrowed,
  reading,
  writing,
} from '../../../operations/shoot/rules/control-plane/keyring.js';
import { waitingFor } from '../../runner/waits.js';
import { asPawl, type SeedContext } from './common.js';
import { goalOf, keyringOf, keyringSecret, rewrittenKey, saveKeyring } from './keyring-store.js';
import { rewriteResource } from './rewrite.js';
import { keyNames, ShootPki, signsKey } from './shoot-pki.js';
import type { KeyProgress, KeySwitch, ShootAccess, ShootDescription } from './types.js';
import { apiServerKeysOf } from './volumes.js';
import { checkRolledOut, readPods, readWorkload, volumesIn } from './workloads.js';

const rewriteSliceMs = 60_000;

/** How far the rewrite under one revision of the keyring has got. Another revision starts from nothing. */
const rewrittenRecord = z.object({
  keepKeys: z.boolean(),
  done: z.array(z.string()),
  position: z.string().optional(),
});

const settled: WaitResult<KeyProgress> = { done: true, value: 'settled' };
const toRollOut: WaitResult<KeyProgress> = { done: true, value: 'rollOut' };

export function createKeySwitch(context: SeedContext, access: ShootAccess): KeySwitch {
  const { seed } = context;

  async function runsEverywhere(shoot: ShootDescription, pki: ShootPki): Promise<boolean> {
    const wanted = Object.entries(apiServerKeysOf(pki));
    const mountsAll = (pod: unknown): boolean =>
      wanted.every(([volume, { metadata }]) =>
        volumesIn(pod).some(({ name, secret }) => name === volume && secret?.secretName === metadata.name),
      );
    return (
      mountsAll((await readWorkload(seed, shoot, 'kube-apiserver'))?.spec?.template) &&
      (await checkRolledOut(seed, shoot, 'kube-apiserver')).done &&
      (await readPods(seed, shoot, 'kube-apiserver')).filter(isLive).every(mountsAll)
    );
  }

  /** Resolves with whether every pod already signs and writes with the newest keys. */
  async function useNewest(shoot: ShootDescription, pki: ShootPki): Promise<boolean> {
    if (!(await runsEverywhere(shoot, pki))) return false;
    const { newest } = pki.keys(keyNames.serviceAccount);
    const signs = pki.signingKey() === newest;
    if (!signs) await annotate(seed, newest, { [signsKey]: 'true' }, asPawl.manager);

    const keyring = keyringOf(keyringSecret(pki.store));
    const goal = goalOf(shoot, keyring);
    const next = [reading, writing].map((change) => change(keyring, goal)).find((it) => !isSame(it, keyring));
    if (next) await saveKeyring(pki.store, next);
    return signs && !next;
  }

  /** Returns what is left after a slice of the work. A pass that kept the keys is no proof for dropping them. */
  async function rewriteSome(
    shoot: ShootDescription,
    secret: Secret,
    keepKeys: boolean,
  ): Promise<string | undefined> {
    const stored = readRecord(secret, rewrittenKey, rewrittenRecord);
    let progress = stored?.keepKeys === keepKeys ? stored : { keepKeys, done: [] };
    const save = async (done: string[], position?: string): Promise<void> => {
      progress = { keepKeys, done, position };
      const annotations = { [rewrittenKey]: JSON.stringify(progress) };
      await seed.patch(secret, { metadata: { annotations } }, asPawl);
    };
    const deadline = Date.now() + rewriteSliceMs;
    for (const resource of mixedResourcesOf(keyringOf(secret))) {
      if (progress.done.includes(resource)) continue;
      const batches = rewriteResource(await access.connect(shoot), resource, progress.position);
      for await (const { position, left } of batches) {
        await save(progress.done, position);
        if (left > 0 && Date.now() > deadline) return `${left} more ${resource} to be rewritten`;
      }
      await save([...progress.done, resource]);
    }
    return undefined;
  }

  return {
    switchKeys: async (shoot) =>
      (await useNewest(shoot, await ShootPki.open(context, shoot))) ? settled : toRollOut,

    async reencrypt(shoot) {
      const pki = await ShootPki.open(context, shoot);
      if (!(await useNewest(shoot, pki))) return toRollOut;
      const secret = keyringSecret(pki.store);
      const keepKeys = isOverlapping(shoot.keyRotations?.etcdEncryptionKey);
      const left = await rewriteSome(shoot, secret, keepKeys);
      if (left) return { ...waitingFor(left), pauseMs: 0 };
      const keyring = keyringOf(secret);
      const next = narrowed(keyring, { keepKeys });
      if (isSame(next, keyring)) return settled;
      await saveKeyring(pki.store, next);
      return toRollOut;
    },
  };
}
