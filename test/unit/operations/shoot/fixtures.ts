import {
  gardenKinds,
  type CloudProfile,
  type Seed,
  type Shoot,
} from '../../../../src/operations/shoot/rules/types.js';

export const now = new Date('2026-03-10T12:00:00Z');
export const minutesAgo = (minutes: number) => new Date(now.getTime() - minutes * 60_000).toISOString();

export const rules = {
  identity: { id: 'pawl-one', name: 'pawl', version: '2.0.0' },
  syncPeriodMs: 3_600_000,
  retryDurationMs: 12 * 3_600_000,
  respectOverrides: false,
  maintenanceOnly: false,
};

export interface ShootParts {
  metadata?: object;
  annotations?: Record<string, string>;
  spec?: object;
  status?: object;
}

export const shootOf = ({ metadata, annotations, spec, status }: ShootParts = {}): Shoot => ({
  ...gardenKinds.Shoot,
  metadata: { name: 'foo', namespace: 'garden-bar', uid: 'uid-1', generation: 3, annotations, ...metadata },
  spec: { seedName: 'one', region: 'north', provider: { type: 'cloud' }, ...spec },
  status,
});

/** The status of an operation on the present generation. */
export const statusIn = (state: string, more: object = {}, operation: object = {}) => ({
  observedGeneration: 3,
  gardener: rules.identity,
  lastOperation: { type: 'Reconcile', state, lastUpdateTime: minutesAgo(5), ...operation },
  ...more,
});

export const recorded = (operation: object = {}) => ({
  'pawl.dev/shoot': JSON.stringify({
    operation: { id: 'first', startedAt: 'first', flow: 'reconcile', generation: 3, ...operation },
  }),
});

export const seedOf = (spec: object = {}, metadata: object = {}): Seed => ({
  ...gardenKinds.Seed,
  metadata: { name: 'one', generation: 1, ...metadata },
  spec: { provider: { type: 'cloud', region: 'north' }, ...spec },
});

export const profile: CloudProfile = {
  ...gardenKinds.CloudProfile,
  metadata: { name: 'cloud' },
  spec: {
    type: 'cloud',
    regions: [{ name: 'north', zones: [{ name: 'a' }] }],
    kubernetes: {
      versions: [
        { version: '1.35.0', classification: 'preview' },
        { version: '1.34.10' },
        { version: '1.34.9' },
        { version: '1.33.2' },
        { version: '1.33.1', expirationDate: minutesAgo(1) },
        { version: '1.32.5', expirationDate: minutesAgo(1) },
      ],
    },
    machineTypes: [{ name: 'small', cpu: '1', memory: '1Gi' }],
    machineImages: [{ name: 'linux', versions: [{ version: '18.04.2' }, { version: '20.04.1' }] }],
  },
};
