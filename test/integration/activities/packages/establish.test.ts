// Establishing and releasing, called directly against a real API server.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createEventRecorder } from '../../../../src/activities/runner/events.js';
import { establishOwnership } from '../../../../src/activities/packages/establish.js';
import { PackageImages } from '../../../../src/activities/packages/images.js';
import { createPackageActivities } from '../../../../src/activities/packages/index.js';
import { planPackage } from '../../../../src/activities/packages/plan.js';
import { idOf, kinds, webhookKinds } from '../../../../src/lib/kube/objects.js';
import { packageRef } from '../../../../src/operations/packages/rules/names.js';
import { accessFromText } from '../../../../src/lib/kube/access.js';
import { applyInStages } from '../../../../src/lib/kube/apply/index.js';
import { connect } from '../../../../src/lib/kube/client.js';
import { OciClient } from '../../../../src/lib/oci/client.js';
import { eventually, startWorld } from '../../../support/index.js';
import {
  asUser,
  controllerName,
  existingAuthority,
  namespace,
  ownerNames,
  packageIn,
  sampleCrd,
  sampleWebhooks,
} from '../../../support/packages.js';

let world, client, cluster;
beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false, standIns: ['packages', existingAuthority] });
  ({ client } = world.controlPlane);
  cluster = connect(accessFromText(world.controlPlane.pawlKubeconfig));
});
afterAll(async () => {
  await cluster?.close();
  await world?.stop();
});

/** A provider with a recorded revision, and the steps that a workflow would take for it. */
async function revisionOf(name, objects, { spec = {}, certificate = true, tag = 'v1' } = {}) {
  const pkg = packageIn(world, name);
  const ref = packageRef('provider', name);
  const hooks = { beforeWrites: async () => {} };
  const context = {
    cluster,
    images: new PackageImages({ client: new OciClient({ ambient: async () => [] }), cluster, namespace }),
    events: createEventRecorder(cluster, world.log),
    settings: { namespace, concurrency: 10, certificateLifetimeMs: 3_600_000 },
    beforeWrites: () => hooks.beforeWrites(),
  };
  const work = createPackageActivities(context);
  const { target } = await planPackage(
    context,
    ref,
    await pkg.install(await pkg.publish(tag, objects), spec),
  );
  const { revision } = target;
  await work.recordRevision(ref, target);
  if (certificate) await work.issueProviderCertificates(ref, revision);
  const stage = (which, control = true) =>
    establishOwnership(context, ref, { revision, stage: which, control });
  return {
    name: revision,
    context,
    hooks,
    stage,
    establish: (control = true) => stage('check', control).then(() => stage('claim', control)),
    release: () => work.releaseRevisions(ref, { ...target, active: false }),
    read: () => pkg.revision(revision),
    references: async () => (await pkg.revision(revision)).status.objectRefs,
  };
}

const crdsOf = (name, ...list) => list.map((kind) => sampleCrd(kind, `${name}.test`));
const writesTo = async (text) => (await world.controlPlane.writes()).filter(({ uri }) => uri.includes(text));
const realWritesTo = async (text) => (await writesTo(text)).filter(({ dryRun }) => !dryRun);
const converting = (crd) => ({ ...crd, spec: { ...crd.spec, conversion: { strategy: 'Webhook' } } });
const invalid = (crd) => ({ ...crd, spec: { ...crd.spec, scope: 'Galaxy' } });

describe.concurrent('establishing', () => {
  test('control creates what is absent and adopts what is not, and others keep their marks', async () => {
    const [absent, present] = crdsOf('adopt', 'Absent', 'Present');
    const theirs = {
      labels: { theirs: 'a' },
      annotations: { theirs: 'b' },
      finalizers: ['adopt.test/theirs'],
    };
    await client.create({ ...present, metadata: { ...present.metadata, ...theirs } }, asUser);
    const smuggled = [{ apiVersion: 'v1', kind: 'Node', name: 'smuggled', uid: 'x' }];
    const shipped = [{ ...absent, metadata: { ...absent.metadata, ownerReferences: smuggled } }, present];
    const revision = await revisionOf('adopt', shipped, { spec: { commonLabels: { ours: 'c' } } });

    expect(await revision.establish()).toEqual({ objects: 2, toWrite: 2, adopted: 1 });
    const lives = [await client.get(present), await client.get(absent)];
    for (const { metadata } of lives) {
      expect(metadata.ownerReferences).toMatchObject([
        { kind: 'Provider', name: 'adopt', controller: false, blockOwnerDeletion: true },
        { kind: 'ProviderRevision', name: revision.name, controller: true, blockOwnerDeletion: true },
        { kind: 'Namespace', name: 'kube-system' },
      ]);
    }
    expect(lives[0].metadata).toMatchObject({ ...theirs, labels: { theirs: 'a', ours: 'c' } });
    expect(await revision.references()).toEqual(
      lives.map(({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid })),
    );
    expect((await revision.read()).metadata.annotations['pawl.dev/adopted']).toBe(
      'CustomResourceDefinition presents.adopt.test',
    );
  });

  test('webhook configurations are renamed, and they and conversion CRDs get the CA and the Service', async () => {
    const crd = converting(sampleCrd('Thing', 'hooks.test'));
    const revision = await revisionOf('hooks', [
      crd,
      ...['Validating', 'Mutating'].map((type) => sampleWebhooks(type, 'hooks.test')),
    ]);
    await revision.establish();

    const { data } = await client.get(idOf(kinds.Secret, 'crossplane-root-ca', namespace));
    const pointed = { caBundle: data['tls.crt'], service: { name: 'hooks', namespace, port: 9443 } };
    expect((await client.get(crd)).spec.conversion.webhook.clientConfig).toEqual(pointed);
    for (const kind of webhookKinds) {
      const { webhooks } = await client.get(idOf(kind, 'crossplane-provider-hooks'));
      expect(webhooks[0].clientConfig).toEqual({
        ...pointed,
        service: { ...pointed.service, path: '/admit' },
      });
    }
    expect((await revision.references()).map(({ name }) => name)).toEqual([
      'things.hooks.test',
      'crossplane-provider-hooks',
      'crossplane-provider-hooks',
    ]);

    const before = (await writesTo('provider%2Fhooks')).length;
    expect(before).toBeGreaterThan(0);
    await revision.stage('claim');
    expect(await writesTo('provider%2Fhooks'), 'a second pass sends no write').toHaveLength(before);
  });

  test("without control it owns what exists, creates nothing and leaves a stranger's webhooks alone", async () => {
    const [absent, present] = crdsOf('idle', 'Absent', 'Present');
    const hooks = sampleWebhooks('Validating', 'idle.test');
    await Promise.all([present, hooks].map((object) => client.create(object, asUser)));
    const revision = await revisionOf('idle', [absent, invalid(present), hooks], {
      spec: { commonLabels: { a: 'b' } },
      certificate: false,
    });
    await revision.establish(false);

    expect(await writesTo('absents.idle.test')).toEqual([]);
    const { metadata } = await client.get(present);
    expect(metadata.ownerReferences.at(-2)).toEqual({
      apiVersion: expect.anything(),
      kind: 'ProviderRevision',
      name: revision.name,
      uid: expect.anything(),
    });
    expect(metadata.labels).toBeUndefined();
    expect(ownerNames(await client.get(hooks))).toEqual([]);
    expect((await revision.references()).map(({ name, uid }) => [name, uid])).toEqual(
      ['presents.idle.test', 'absents.idle.test', 'crossplane-provider-idle'].map((name) => [
        name,
        undefined,
      ]),
    );
  });

  test.each(['missing', 'empty'])(
    'a certificate that is %s stops control, even of no object, and nothing else',
    async (name) => {
      if (name === 'empty') await client.create(idOf(kinds.Secret, 'empty-tls-server', namespace), asUser);
      const revision = await revisionOf(name, [], { certificate: false });
      await expect(revision.establish()).rejects.toMatchObject({
        errorClass: 'NoCertificate',
        retryable: true,
      });
      expect(await revision.establish(false)).toMatchObject({ objects: 0 });
    },
  );

  test('every refusal is reported together, and nothing is written', async () => {
    const [taken, existing, fresh, fine] = crdsOf('refused', 'Taken', 'Existing', 'Fresh', 'Fine');
    const owner = await revisionOf('first', [taken]);
    await owner.establish();
    await client.create(existing, asUser);
    const revision = await revisionOf('second', [taken, invalid(existing), invalid(fresh), fine]);

    const { message, errorClass } = await revision.establish().catch((error) => error);
    expect(errorClass).toBe('Refused');
    expect(message).toMatch(/^3 objects refused: .*existings\.refused.*freshs\.refused.*takens\.refused/);
    expect(message).toContain(
      `ProviderRevision ${owner.name} (UID ${(await owner.read()).metadata.uid}) of package first`,
    );
    expect(await realWritesTo('provider%2Fsecond')).toEqual([]);
  });

  test('of two packages that claim one set at once, one gets all of it', async () => {
    const crds = crdsOf('race', ...'ABCDEFGH'.split('').map((letter) => `Kind${letter}`));
    const rivals = await Promise.all(['left', 'right'].map((name) => revisionOf(name, crds)));
    await Promise.allSettled(rivals.map((each) => each.stage('claim')));
    for (const each of rivals) await each.stage('claim').catch(() => {});
    const controllers = await Promise.all(crds.map(async (crd) => controllerName(await client.get(crd))));
    expect(rivals.map(({ name }) => name)).toContain(controllers[0]);
    expect(new Set(controllers).size).toBe(1);
  });

  test('the set is recorded before the first write, and a conflict repeats one object only', async () => {
    const [edited, calm] = crdsOf('busy', 'Edited', 'Calm');
    await applyInStages(client, [edited], asUser);
    const revision = await revisionOf('busy', [edited, calm]);
    revision.hooks.beforeWrites = async () => {
      expect(await revision.references()).toHaveLength(2);
      await client.patch(edited, { metadata: { labels: { late: 'yes' } } }, asUser);
    };
    await revision.stage('claim');
    expect((await writesTo('editeds.busy')).map(({ code }) => code)).toEqual([409, 200]);
    expect(await writesTo('calms.busy')).toHaveLength(1);
    expect((await client.get(edited)).metadata.labels).toEqual({ late: 'yes' });
  });

  test('no more objects are written at once than the setting allows', async () => {
    const revision = await revisionOf('paced', crdsOf('paced', 'A', 'B', 'C', 'D', 'E'));
    const counts = [0];
    revision.context.settings.concurrency = 2;
    revision.context.cluster = {
      ...cluster,
      apply(...args) {
        counts.push(counts.at(-1) + 1);
        return cluster.apply(...args).finally(() => counts.push(counts.at(-1) - 1));
      },
    };
    await revision.stage('claim');
    expect(Math.max(...counts)).toBe(2);
  });

  test('a CRD whose names clash is a failure, though its dry run passes', async () => {
    const [first, second] = crdsOf('clash', 'First', 'Second');
    await applyInStages(client, [first], asUser);
    const revision = await revisionOf('clash', [
      { ...second, spec: { ...second.spec, names: { kind: 'First', plural: 'seconds' } } },
    ]);
    await expect(revision.stage('check')).rejects.toThrow('its kind First is taken by firsts.clash.test');
    await expect(revision.stage('claim')).rejects.toThrow('its names clash');
  });

  test('many CRDs are found by one list, and one that is taken still stops them all', async () => {
    const crds = crdsOf('crowd', ...Array.from({ length: 52 }, (_, index) => `Kind${index}x`));
    await (await revisionOf('crowd-first', crds.slice(7, 8))).establish();
    await expect((await revisionOf('crowd', crds)).establish()).rejects.toThrow(/kind7xs.*controlled by/);
    expect(await realWritesTo('xs.crowd.test')).toHaveLength(1);

    const free = crds.toSpliced(7, 1);
    const revision = await revisionOf('crowd', free, { tag: 'v2' });
    expect(await revision.establish()).toEqual({ objects: 51, toWrite: 51, adopted: 0 });
    for (const crd of free)
      expect((await client.get(crd)).status.conditions).toContainEqual(
        expect.objectContaining({ type: 'Established', status: 'True' }),
      );
  });

  test('webhooks that an earlier package manager wrote do not linger', async () => {
    const old = {
      ...sampleWebhooks('Mutating', 'moved.test', ['kept', 'dropped']),
      metadata: { name: 'crossplane-provider-moved' },
    };
    await client.create(old, asUser);
    await (await revisionOf('moved', [sampleWebhooks('Mutating', 'moved.test', ['kept'])])).establish();
    expect((await client.get(old)).webhooks.map(({ name }) => name)).toEqual(['kept.moved.test']);
  });

  test("a managed resource definition's live state stays unless the package says Active", async () => {
    const kind = 'ManagedResourceDefinition';
    await applyInStages(client, [sampleCrd(kind, 'apiextensions.crossplane.io', ['v1alpha1'])], asUser);
    const definition = (name, state) => ({
      apiVersion: 'apiextensions.crossplane.io/v1alpha1',
      kind,
      metadata: { name },
      spec: { state },
    });
    const states = [undefined, 'Active', 'Inactive'];
    const cases = states.flatMap((live) =>
      states.map((packaged) => ({ live, packaged, name: `${live}-${packaged}`.toLowerCase() })),
    );
    for (const { live, name } of cases) if (live) await client.create(definition(name, live), asUser);
    await (
      await revisionOf(
        'managed',
        cases.map(({ name, packaged }) => definition(name, packaged)),
      )
    ).establish();
    for (const { live, packaged, name } of cases) {
      expect((await client.get(definition(name))).spec.state, name).toBe(
        packaged === 'Active' ? packaged : (live ?? packaged),
      );
    }
  });
});

describe.concurrent('releasing', () => {
  test('control is given up, what is gone is skipped, and a namesake is not touched', async () => {
    const [held, disowned, gone, replaced] = crdsOf('release', 'Held', 'Disowned', 'Gone', 'Replaced');
    const revision = await revisionOf('release', [held, disowned, gone, replaced]);
    await revision.release();
    await revision.establish();
    await client.patch(disowned, [{ op: 'remove', path: '/metadata/ownerReferences/1' }], asUser);
    await Promise.all([gone, replaced].map((crd) => client.delete(crd)));
    for (const crd of [gone, replaced])
      await eventually(async () => expect(await client.get(crd)).toBeUndefined());
    await client.create(replaced, asUser);

    await revision.release();
    expect((await client.get(held)).metadata.ownerReferences[1]).toMatchObject({
      controller: false,
      blockOwnerDeletion: true,
    });
    expect(ownerNames(await client.get(disowned))).toEqual(['release', revision.name]);
    expect(controllerName(await client.get(disowned))).toBeUndefined();
    expect(ownerNames(await client.get(replaced))).toEqual([]);

    const before = (await writesTo('.release.test')).length;
    await revision.release();
    expect(await writesTo('.release.test'), 'a second release sends no write').toHaveLength(before);
  });

  test('a write that fails names the object', async () => {
    const [crd] = crdsOf('locked', 'Thing');
    const revision = await revisionOf('locked', [crd]);
    await revision.establish();
    const rules = [
      {
        apiGroups: ['apiextensions.k8s.io'],
        apiVersions: ['v1'],
        operations: ['UPDATE'],
        resources: ['customresourcedefinitions'],
        resourceNames: [crd.metadata.name],
      },
    ];
    const policy = (kind, spec) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: 'locked' },
      spec,
    });
    await client.create(
      policy('ValidatingAdmissionPolicy', {
        matchConstraints: { resourceRules: rules },
        validations: [{ expression: 'false' }],
      }),
      asUser,
    );
    await client.create(
      policy('ValidatingAdmissionPolicyBinding', { policyName: 'locked', validationActions: ['Deny'] }),
      asUser,
    );
    const edit = () => client.patch(crd, { metadata: { labels: { a: 'b' } } }, { ...asUser, dryRun: true });
    await eventually(() => expect(edit()).rejects.toThrow('denied'));
    await expect(revision.release()).rejects.toThrow('CustomResourceDefinition things.locked.test');
  });
});

test('a read that fails is never taken for absence', async () => {
  const revision = await revisionOf('dark', crdsOf('dark', 'Thing'));
  await world.controlPlane.stop();
  await expect(revision.establish()).rejects.toMatchObject({ errorClass: 'Unreachable' });
  await expect(revision.release()).rejects.toMatchObject({ errorClass: 'Unreachable' });
});
