import { idOf, kinds } from '../../lib/kube/objects.js';
import { applyInStages } from '../../lib/kube/apply/index.js';
import { asSandbox } from '../kubelet/types.js';
import type { StandIn } from '../types.js';
import { packageStream, publishPackage } from './publish.js';
import { demoPackages, sampleCrd } from './samples.js';

/** Stand-ins for Crossplane's own kinds, which Configurations ship. Nothing composes anything from them. */
const crossplaneKinds = [
  sampleCrd('Composition', 'apiextensions.crossplane.io'),
  sampleCrd('CompositeResourceDefinition', 'apiextensions.crossplane.io', ['v1', 'v2']),
];

/** Demo packages in the sandbox's registry. The stand-in kubelet calls a provider's pod ready without running it. */
export const packages: StandIn = {
  name: 'packages',
  optional: true,
  async seed({ controlPlane: { client }, registry }) {
    await applyInStages(client, [idOf(kinds.Namespace, 'crossplane-system'), ...crossplaneKinds], asSandbox);
    for (const [name, objects] of Object.entries(demoPackages)) {
      await publishPackage(registry.url, name, packageStream(objects));
    }
  },
  runFlags: ({ registry }) => ({ 'enable-packages': true, 'package-default-registry': registry.host }),
};
