import { expect, test } from 'vitest';
import { retentionOf } from '../../../../../src/lib/retention.js';

const described = (kind, annotations?, labels?, name = 'one') => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, annotations, labels },
});
const argo = 'argocd.argoproj.io/sync-options';
const flux = 'kustomize.toolkit.fluxcd.io/prune';

test.each([
  ['ConfigMap', undefined, false],
  ['ConfigMap', { 'pawl.dev/prune': 'never' }, true],
  ['ConfigMap', { 'pawl.dev/prune': 'nevr' }, true],
  ['ConfigMap', { 'pawl.dev/prune': 'always' }, false],
  ['ConfigMap', { 'helm.sh/resource-policy': ' Keep' }, true],
  ['ConfigMap', { 'helm.sh/resource-policy': 'delete' }, false],
  ['ConfigMap', { [flux]: 'disabled' }, true],
  ['ConfigMap', { [flux]: 'enabled' }, false],
  ['ConfigMap', { [argo]: 'Prune=false' }, true],
  ['ConfigMap', { [argo]: 'ServerSideApply=true, Delete=false' }, true],
  ['ConfigMap', { [argo]: 'PruneLast=false,Validate=false' }, false],
  ['PersistentVolumeClaim', undefined, true],
  ['PersistentVolume', undefined, true],
  ['PersistentVolumeClaim', { 'pawl.dev/prune': 'always' }, false],
  ['PersistentVolumeClaim', { 'pawl.dev/prune': 'always', 'helm.sh/resource-policy': 'keep' }, true],
])('a %s annotated %j is kept: %s', (kind, annotations, kept) => {
  expect(retentionOf(described(kind, annotations)) !== undefined).toBe(kept);
});

test("Flux's label, a shipped annotation and Kubernetes' own namespaces keep an object too", () => {
  expect(retentionOf(described('Secret', undefined, { [flux]: 'disabled' }))).toContain(flux);
  expect(retentionOf(described('Secret'), described('Secret', { [argo]: 'Prune=false' }))).toContain(
    'shipped',
  );
  expect(retentionOf(described('Namespace', undefined, undefined, 'default'))).toContain('Kubernetes');
});
