import { expect, test } from 'vitest';
import { parseMaintenancePolicy } from '../../../../src/operations/kyma/rules/maintenance.js';
import { manifestName } from '../../../../src/operations/kyma/rules/manifest.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { resolveModule } from '../../../../src/operations/kyma/rules/resolve.js';
import { contextOf, kymaOf, legacyTemplateOf, metaOf, templateOf } from './fixtures.js';

const meta = metaOf('dns', { regular: '2.0.0' });
const template = templateOf('dns', '2.0.0');
const downtime = templateOf('dns', '2.0.0', { requiresDowntime: true });
const beta = templateOf('dns', '2.0.0', {}, { labels: { [labels.beta]: 'TRUE' } });
const selecting = (kymaSelector) => metaOf('dns', { regular: '2.0.0' }, { kymaSelector });
const restricted = { restrictedModules: ['dns'] };
const windowFrom = (begin) => ({
  windows: {
    minMs: 0,
    policy: parseMaintenancePolicy(
      JSON.stringify({ rules: [], default: { begin, end: '2030-02-01T00:00:00Z' } }),
    ),
  },
});
const resolved = { release: { version: '2.0.0', componentName: 'example.com/dns' } };
const problem = (state, message, more = {}) => ({
  problem: { state, message: expect.stringContaining(message), ...more },
});

const cases = [
  { why: 'a channel names a version', catalog: [meta, template], want: resolved },
  {
    why: 'channel none is refused',
    channel: 'none',
    catalog: [meta, template],
    want: problem('Error', 'Channel "none" is not allowed'),
  },
  {
    why: 'an unknown module warns',
    catalog: [],
    want: problem('Warning', 'no ModuleReleaseMeta found  for module "dns" in namespace "kcp-system"'),
  },
  {
    why: 'an unknown channel fails',
    channel: 'fast',
    catalog: [meta],
    want: problem('Error', 'no versions found for channel: fast in module dns'),
  },
  {
    why: 'a missing template is named',
    catalog: [meta],
    want: problem('Error', 'ModuleTemplate.operator.kyma-project.io "dns-2.0.0" not found'),
  },
  {
    why: 'a mandatory template is not offered',
    catalog: [meta, templateOf('dns', '2.0.0', { mandatory: true })],
    want: problem('Warning', 'no templates were found'),
  },
  {
    why: 'a beta module is taken away',
    catalog: [meta, beta],
    want: problem('Error', 'not allowed: beta module', { uninstall: true }),
  },
  {
    why: 'a beta Kyma gets it',
    catalog: [meta, beta],
    kyma: kymaOf({}, { labels: { [labels.beta]: 'True' } }),
    want: resolved,
  },
  {
    why: 'a selector needs the list',
    catalog: [selecting({}), template],
    want: problem('Error', 'not in restricted modules list'),
  },
  {
    why: 'a listed module needs a selector',
    catalog: [meta, template],
    settings: restricted,
    want: { problem: { message: 'module template not allowed' } },
  },
  {
    why: 'an empty selector matches nothing',
    catalog: [selecting({}), template],
    settings: restricted,
    want: problem('Error', 'not allowed for this Kyma'),
  },
  {
    why: 'a matching selector lets it in',
    catalog: [selecting({ matchExpressions: [{ key: 'a', operator: 'DoesNotExist' }] }), template],
    settings: restricted,
    want: resolved,
  },
  {
    why: 'a downgrade is refused',
    installed: '2.1.0',
    catalog: [meta, template],
    want: problem('Warning', 'a higher version (2.1.0)'),
  },
  {
    why: 'a pre-release part is no downgrade',
    installed: 'v2.0.0-rc',
    catalog: [meta, template],
    want: resolved,
  },
  { why: 'a first install needs no window', catalog: [meta, downtime], want: resolved },
  {
    why: 'an upgrade needs a policy',
    installed: '1.0.0',
    catalog: [meta, downtime],
    want: problem('Error', 'failed to determine if maintenance window is active'),
  },
  {
    why: 'an upgrade waits for its window',
    installed: '1.0.0',
    catalog: [meta, downtime],
    settings: windowFrom('2030-01-08T00:00:00Z'),
    want: { windowOpensAt: new Date('2030-01-08') },
  },
  {
    why: 'an open window lets it through',
    installed: '1.0.0',
    catalog: [meta, downtime],
    settings: windowFrom('2030-01-07T00:00:00Z'),
    want: resolved,
  },
  {
    why: 'windows can be skipped',
    installed: '1.0.0',
    catalog: [meta, downtime],
    kyma: kymaOf({ skipMaintenanceWindows: true }),
    want: resolved,
  },
  {
    why: 'a legacy template stands in',
    catalog: [legacyTemplateOf('dns', '2.0.0')],
    want: { release: { version: '2.0.0', legacy: true } },
  },
  {
    why: 'a release meta outranks it',
    catalog: [meta, template, legacyTemplateOf('dns', '3.0.0')],
    want: resolved,
  },
  {
    why: 'two legacy templates are ambiguous',
    catalog: [legacyTemplateOf('dns', '1.0.0'), legacyTemplateOf('dns', '2.0.0')],
    want: problem('Error', 'no unique template'),
  },
  {
    why: 'a legacy channel can be empty',
    channel: 'fast',
    catalog: [legacyTemplateOf('dns', '1.0.0')],
    want: problem('Warning', 'in channel fast for module dns'),
  },
  {
    why: 'a versioned template is never legacy',
    catalog: [templateOf('dns', '2.0.0', {}, { labels: { [labels.moduleName]: 'dns' } })],
    want: problem('Warning', 'no ModuleReleaseMeta'),
  },
];

test.each(cases)('$why', ({ channel = 'regular', installed, catalog, kyma, settings, want }) => {
  const wish = { module: 'dns', channel, installed: installed && { version: installed } };
  expect(resolveModule(wish, contextOf(catalog, kyma, settings))).toMatchObject(want);
});

test("a Manifest has Lifecycle Manager's name for it", () => {
  const name = (kyma) => manifestName(kyma, 'kyma-project.io/module/template-operator', 'template-operator');
  expect(name('kyma-sample')).toBe('kyma-sample-template-operator-2235966007');
  expect(name('k'.repeat(34))).toBe(`${'k'.repeat(34)}-template-operator-223596600`);
  expect(name('k'.repeat(43))).toBe(`${'k'.repeat(43)}-template-operator`);
});
