import { describe, expect, test } from 'vitest';
import { previewApply } from '../../../../../src/cli/plan/objects.js';
import { eventually } from '../../../../support/index.js';
import {
  configMapOf,
  deploymentOf,
  namespaceOf,
  objectOf,
  widgetCrd,
  widgetOf,
} from '../../../../support/objects.js';
import { failureOf } from '../../../../support/stand-in-server.js';
import { client, imageIn, install, labelled, manager, present, refusedWhole } from './setup.js';

function crdWith(group, spec, options?) {
  const crd = widgetCrd(group, options);
  for (const { schema } of crd.spec.versions)
    schema.openAPIV3Schema.properties.spec = { type: 'object', ...spec };
  return crd;
}

/** Denies ConfigMaps of one name, and waits until that is in force. */
async function deny(name, expression = 'false', matchResources?) {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const rule = {
    apiGroups: [''],
    apiVersions: ['v1'],
    operations: ['*'],
    resources: ['configmaps'],
    resourceNames: [name],
  };
  await install([
    objectOf(apiVersion, 'ValidatingAdmissionPolicy', name, undefined, {
      spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ expression }] },
    }),
    objectOf(apiVersion, 'ValidatingAdmissionPolicyBinding', name, undefined, {
      spec: { policyName: name, validationActions: ['Deny'], matchResources },
    }),
  ]);
  await eventually(() => failureOf(client.apply(configMapOf(name, 'default'), { manager, dryRun: true })));
}

const unlessLabelled = (key) => ({
  namespaceSelector: { matchExpressions: [{ key, operator: 'DoesNotExist' }] },
});

describe.concurrent('checking objects of a namespace that the release creates or changes', () => {
  test.each(['new', 'changed'])('invalid objects in a %s one are refused before any write', async (state) => {
    const name = `invalid-${state}`;
    if (state === 'changed') await install([namespaceOf(name)]);
    const message = await refusedWhole([
      labelled(namespaceOf(name), { version: '2' }),
      configMapOf('fine', name),
      configMapOf('Bad_Name', name),
      deploymentOf(name, 'v1', { colour: 'red' }),
    ]);
    expect(message).toMatch(new RegExp(`^2 objects refused: .*${name}/Bad_Name.*${name}/manager.*colour`));
  });

  test.each(['new', 'changed'])('a policy for every namespace counts in a %s one', async (state) => {
    const name = `banned-${state}`;
    await deny(name);
    if (state === 'changed') await install([namespaceOf(name)]);
    const release = [labelled(namespaceOf(name), { version: '2' }), configMapOf(name, name)];
    expect(await refusedWhole(release)).toContain('ValidatingAdmissionPolicy');
  });

  test.each(['new', 'changed'])('a policy that the labels of a %s one switch off does not', async (state) => {
    const name = `exempt-${state}`;
    await deny(name, 'false', unlessLabelled(name));
    if (state === 'changed') await install([namespaceOf(name)]);
    const release = [labelled(namespaceOf(name), { [name]: 'yes' }), configMapOf(name, name)];
    await install(release);
    expect(await present(release)).toEqual([true, true]);
  });

  test("the substitute namespace's own policies and objects refuse nothing", async () => {
    await deny('substitute', "request.namespace != 'default'");
    await install([{ ...configMapOf('frozen', 'default', { a: '1' }), immutable: true }]);
    const release = [
      namespaceOf('substitute'),
      configMapOf('substitute', 'substitute'),
      configMapOf('frozen', 'substitute', { a: '2' }),
    ];
    await install(release);
    expect(await present(release)).not.toContain(false);
  });

  test('a refusal that shows once the namespace is written stops the rest, on a retry too', async () => {
    await deny('late', 'false', unlessLabelled('late'));
    await install([labelled(namespaceOf('late'), { late: 'no' }), deploymentOf('late', 'v1')]);
    const next = [
      namespaceOf('late'),
      widgetCrd('late.example.com'),
      deploymentOf('late', 'v2'),
      configMapOf('late', 'late'),
    ];
    await install([next[0]]);
    await eventually(() => failureOf(client.apply(next[3], { manager, dryRun: true })));
    expect((await failureOf(install(next, { checked: true }))).message).toMatch(/^1 object refused/);
    expect([await imageIn('late'), await present(next)]).toEqual(['v1', [true, false, true, false]]);
  });
});

describe.concurrent('checking resources of a CRD that the release creates or changes', () => {
  const schema = {
    required: ['size'],
    properties: { size: { type: 'integer', maximum: 9 }, spare: { type: 'integer' } },
    'x-kubernetes-validations': [{ rule: 'self.size != 7', message: 'seven is unlucky' }],
  };

  test.each(['new', 'changed'])(
    'invalid resources of a %s one are refused before any write',
    async (state) => {
      const group = `invalid-${state}.example.com`;
      if (state === 'changed') await install([widgetCrd(group, { fields: ['size', 'colour'] })]);
      const release = [
        crdWith(group, schema),
        widgetOf(group, 'A_Name', { size: 1 }),
        widgetOf(group, 'b', { size: 'large' }),
        widgetOf(group, 'c', { size: 10 }),
        widgetOf(group, 'd', { size: 7 }),
        widgetOf(group, 'e', { size: 1, colour: 1 }),
        widgetOf(group, 'f', {}),
        { ...widgetOf(group, 'g', { size: 1 }), apiVersion: `${group}/v9` },
        { ...widgetOf(group, 'h', { size: 1 }), metadata: { name: 'h', namespace: 'nowhere' } },
        widgetOf(group, 'fine', { size: 1 }),
      ];
      expect(await refusedWhole(release)).toMatch(
        /^8 objects refused: .*metadata.name.*must be of type integer.*equal to 9.*unlucky.*spec.colour.*Required.*not serve.*"nowhere" not found/,
      );
      const changes = await previewApply(client, release, { manager });
      expect(changes.filter(({ change }) => change === 'refused')).toHaveLength(8);
    },
  );

  test('defaults, nulls and rules on changes refuse nothing that the server would take', async () => {
    const crd = crdWith('lenient.example.com', {
      required: ['size'],
      properties: {
        size: { type: 'integer', default: 1 },
        spare: { type: 'integer' },
        free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
        parts: {
          type: 'array',
          items: {
            type: 'object',
            required: ['count'],
            properties: { count: { type: 'integer', default: 2 } },
          },
        },
      },
      'x-kubernetes-validations': [{ rule: 'self.size > oldSelf.size' }],
    });
    const [, widget] = await install([
      crd,
      widgetOf('lenient.example.com', 'one', { size: null, free: { a: 1 }, parts: [{}] }),
    ]);
    expect(widget.spec).toEqual({ size: 1, free: { a: 1 }, parts: [{ count: 2 }] });
  });

  test('a limit that the release lifts does not count, and a rule on changes that it keeps does', async () => {
    const group = 'lifted.example.com';
    const fixed = {
      type: 'integer',
      'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'it is fixed' }],
    };
    const crdUpTo = (maximum) =>
      crdWith(group, { properties: { size: { type: 'integer', maximum }, fixed } });
    await install([crdUpTo(1), widgetOf(group, 'one', { size: 1, fixed: 1 })]);
    expect(await refusedWhole([crdUpTo(2), widgetOf(group, 'one', { size: 1, fixed: 2 })])).toContain(
      'it is fixed',
    );
    expect((await install([crdUpTo(2), widgetOf(group, 'one', { size: 2, fixed: 1 })]))[1].spec.size).toBe(2);
  });
});
