// Crossplane's own CRDs and real providers' sources, with the garbage collector running.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds, webhookKinds } from '../../../src/lib/kube/objects.js';
import { installCrds } from '../../../src/process/install.js';
import { eventually, hasUpstream, noSweep, startWorld, upstream } from '../../support/index.js';
import {
  asUser,
  conditionOf,
  controllerName,
  existingAuthority,
  namespace,
  ownerNames,
  packageIn,
  providerPods,
  sampleCrd,
} from '../../support/packages.js';

function streamOf(source) {
  const dir = upstream(`crossplane/${source}`);
  const files = readdirSync(dir, { recursive: true }).filter((file) => file.endsWith('.yaml'));
  return files
    .sort()
    .map((file) => readFileSync(join(dir, file), 'utf8'))
    .join('\n---\n');
}

const crdId = (name) => idOf(kinds.CustomResourceDefinition, name);

describe.skipIf(!hasUpstream)('real providers', () => {
  let world, client;
  beforeAll(async () => {
    const crds = (cluster) =>
      installCrds(cluster, upstream('crossplane/crds')).then(() => installCrds(cluster));
    world = await startWorld({
      runtimes: 0,
      garbageCollector: true,
      crds,
      standIns: ['packages', existingAuthority, providerPods],
    });
    ({ client } = world.controlPlane);
    await (
      await world.startPawl({ flags: { 'package-sweep-interval': noSweep } })
    ).ready;
  });
  afterAll(() => world?.stop());

  const isGone = (id) => eventually(async () => expect(await client.get(id)).toBeUndefined());

  test.concurrent(
    'provider-nop: upgrade, a rival, rollback, a recreated revision, a failed upgrade and deletion',
    async () => {
      const nop = packageIn(world, 'provider-nop');
      const [a, b] = await Promise.all(
        ['v0.2.1', 'v0.4.0'].map((tag) => nop.publish(tag, streamOf(`provider-nop/${tag}`))),
      );
      const crd = crdId('nopresources.nop.crossplane.io');
      const webhook = idOf(webhookKinds[0], 'crossplane-provider-provider-nop');
      const resource = (name) => ({
        apiVersion: 'nop.crossplane.io/v1alpha1',
        kind: 'NopResource',
        metadata: { name },
        spec: { forProvider: {} },
      });

      await nop.install(a);
      await nop.converged(a.revision);
      const mine = await client.create(resource('mine'), asUser);
      const first = await client.get(crd);
      const service = await client.get(idOf(kinds.Service, 'provider-nop', namespace));
      expect((await nop.revision(a.revision)).metadata.annotations.license).toBe('Apache-2.0');
      const seen = [];
      const watching = new AbortController();
      await client.watch(crd, {
        name: crd.metadata.name,
        signal: watching.signal,
        changed: (each) => seen.push(each),
      }).synced;

      // The API server really calls the provider, through the Service and under the CA that Pawl injected.
      await nop.install(b);
      await nop.converged(b.revision);
      await eventually(() =>
        expect(client.create(resource('forbidden'), { ...asUser, dryRun: true })).rejects.toThrow(
          'denied the request',
        ),
      );
      await client.create(resource('admitted'), asUser);
      expect(ownerNames(await client.get(crd))).toEqual(['provider-nop', a.revision, b.revision].sort());
      expect((await client.get(service)).spec).toMatchObject({
        clusterIP: service.spec.clusterIP,
        selector: { 'pkg.crossplane.io/revision': b.revision },
      });

      const rival = packageIn(world, 'rival');
      const { resourceVersion } = (await client.get(crd)).metadata;
      await rival.install(b);
      expect(await rival.unhealthy('nopresources.nop.crossplane.io')).toContain(
        `ProviderRevision ${b.revision} (UID `,
      );
      expect((await client.get(crd)).metadata.resourceVersion).toBe(resourceVersion);
      expect(await client.get(idOf(webhookKinds[0], 'crossplane-provider-rival'))).toBeUndefined();
      await client.delete(rival.id);
      await eventually(async () => expect(await rival.revisions()).toEqual([]));

      await nop.install(a);
      await nop.converged(a.revision);
      expect((await client.get(crd)).spec).toEqual(first.spec);
      expect((await nop.revision(a.revision)).spec).toMatchObject({ revision: 3, desiredState: 'Active' });
      expect(await client.get(webhook), 'nobody serves it any more').toBeUndefined();
      await eventually(() => expect(controllerName(seen.at(-1))).toBe(a.revision));
      expect([...new Set(seen.map(controllerName))], 'it always had a controller').toEqual([
        a.revision,
        b.revision,
      ]);

      const { uid } = (await nop.revision(a.revision)).metadata;
      await client.delete(nop.revisionId(a.revision));
      await eventually(async () => {
        const { metadata } = await nop.revision(a.revision);
        expect(metadata.uid).not.toBe(uid);
        expect((await client.get(crd)).metadata.ownerReferences).toContainEqual(
          expect.objectContaining({ uid: metadata.uid, controller: true }),
        );
      });
      await nop.converged(a.revision);

      await nop.install(await nop.publish('v9.0.0', [sampleCrd('NopResource', 'nop.crossplane.io', ['v9'])]));
      await nop.unhealthy('status.storedVersions');
      await client.delete(nop.revisionId(a.revision));
      await eventually(async () => expect(ownerNames(await client.get(crd))).toEqual(['provider-nop']));
      expect((await client.get(crd)).metadata.uid).toBe(first.metadata.uid);
      expect((await client.get(mine)).metadata.uid).toBe(mine.metadata.uid);
      expect(seen.every((each) => ownerNames(each).includes('provider-nop'))).toBe(true);
      watching.abort();

      await client.delete(nop.id);
      await eventually(async () =>
        expect(conditionOf(await nop.read(), 'Deleting')?.message).toContain(
          'NopResource admitted, NopResource mine',
        ),
      );
      await Promise.all(['admitted', 'mine'].map((name) => client.delete(resource(name))));
      for (const id of [crd, service, idOf(kinds.Secret, 'provider-nop-tls-server', namespace)])
        await isGone(id);
      await eventually(async () => expect(await nop.revisions()).toEqual([]));
    },
  );

  test.concurrent(
    'provider-kubernetes: conversion works, its role fits, and dropped CRDs outlive their revision',
    async () => {
      const provider = packageIn(world, 'provider-kubernetes');
      const [a, b] = await Promise.all(
        ['v0.18.0', 'v1.0.0'].map((tag) => provider.publish(tag, streamOf(`provider-kubernetes/${tag}`))),
      );
      const object = {
        apiVersion: 'kubernetes.crossplane.io/v1alpha2',
        kind: 'Object',
        metadata: { name: 'o' },
        spec: { forProvider: { manifest: idOf(kinds.Namespace, 'made') } },
      };
      const may = async (revision, ...action) =>
        (
          await world.kubectl(world.controlPlane, [
            'auth',
            'can-i',
            ...action,
            `--as=system:serviceaccount:${namespace}:${revision}`,
          ])
        ).stdout.trim();

      await provider.install(a);
      await provider.converged(a.revision);
      await client.create(object, asUser);
      await provider.install(b);
      const upgraded = await provider.converged(b.revision);
      expect(conditionOf(upgraded, 'Healthy').status).toBe('True');
      expect((await provider.revision(b.revision)).status.objectRefs.filter(({ uid }) => uid)).toHaveLength(
        9,
      );
      await eventually(async () =>
        expect(
          await client.get({ ...object, apiVersion: 'kubernetes.crossplane.io/v1alpha1' }),
        ).toHaveProperty('spec'),
      );
      expect(await may(b.revision, 'update', 'objects.kubernetes.m.crossplane.io')).toBe('yes');
      expect(await may(b.revision, 'create', 'pods')).toBe('no');
      expect(await may(a.revision, 'get', 'secrets')).toBe('no');

      const onlyInB = crdId('objects.kubernetes.m.crossplane.io');
      await provider.install(a);
      await provider.converged(a.revision);
      const c = await provider.publish('v0.18.1', `${streamOf('provider-kubernetes/v0.18.0')}\n# rebuilt\n`);
      await provider.install(c);
      await provider.converged(c.revision);
      expect(await provider.revisions()).toEqual([a.revision, c.revision].sort());
      await eventually(async () =>
        expect(ownerNames(await client.get(onlyInB))).toEqual(['provider-kubernetes']),
      );
      expect(await client.get(object)).toBeDefined();
    },
  );
});
