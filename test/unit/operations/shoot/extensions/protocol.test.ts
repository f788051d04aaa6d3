import { expect, test } from 'vitest';
import {
  inputsKey,
  isFailingToDelete,
  needsTrigger,
  whyNotReady,
} from '../../../../../src/operations/shoot/rules/extensions/protocol.js';
import { nodeAgentNameOf } from '../../../../../src/operations/shoot/rules/extensions/specs.js';
import { describeShoot, pool } from '../../../../support/seed.js';

const time = (clock) => `2030-01-01T${clock}Z`;

test.each([
  { why: 'answered within the second of its trigger', ready: true, trigger: false },
  { why: 'ready, but reconciled on every run', refresh: true, ready: true, trigger: true },
  { why: 'ready for other inputs', inputs: 'other', ready: true, trigger: true },
  {
    why: 'not picked up',
    annotations: { 'gardener.cloud/operation': 'reconcile' },
    ready: false,
    trigger: true,
  },
  { why: 'still showing its previous success', at: '10:00:04', ready: false, trigger: true },
  { why: 'edited by someone else', generation: 2, ready: false, trigger: true },
  {
    why: 'with a garbled timestamp',
    annotations: { 'gardener.cloud/timestamp': 'x' },
    ready: false,
    trigger: true,
  },
  { why: 'in error', state: 'Error', ready: false, trigger: true },
  { why: 'at work', state: 'Processing', refresh: true, ready: false, trigger: false },
  { why: 'at work on an earlier request', state: 'Processing', at: '10:00:04', ready: false, trigger: true },
  {
    why: 'silent for longer than its limit',
    state: 'Processing',
    now: '10:04:00',
    ready: false,
    trigger: true,
  },
])('an extension object that is $why', (row) => {
  const {
    state = 'Succeeded',
    at = '10:00:05',
    now = '10:01:00',
    generation = 1,
    inputs = 'same',
    refresh = false,
  } = row;
  const annotations = {
    'gardener.cloud/timestamp': time('10:00:05.700'),
    [inputsKey]: 'same',
    ...row.annotations,
  };
  const object = {
    metadata: { generation, annotations },
    status: { observedGeneration: 1, lastOperation: { state, lastUpdateTime: time(at) } },
  };
  expect(whyNotReady(object) === undefined).toBe(row.ready);
  expect(needsTrigger(object, { inputs, refresh, timeoutMs: 180_000, now: new Date(time(now)) })).toBe(
    row.trigger,
  );
});

test.each([
  { change: 'a patch version', shoot: { version: '1.34.9' }, replaces: false },
  { change: 'its size', pool: { maximum: 9 }, replaces: false },
  { change: 'a minor version', shoot: { version: '1.35.0' }, replaces: true },
  { change: 'the machine type', pool: { machine: { ...pool.machine, type: 'large' } }, replaces: true },
  {
    change: 'a CA rotation',
    shoot: { rotation: { phase: 'Preparing', initiatedAt: time('10:00:00') } },
    replaces: true,
  },
])("$change replaces a pool's nodes: $replaces", (row) => {
  const changed = nodeAgentNameOf(describeShoot('a', row.shoot), { ...pool, ...row.pool });
  expect(changed !== nodeAgentNameOf(describeShoot('a'), pool)).toBe(row.replaces);
});

test.each([
  { why: 'has not begun', type: 'Create', state: 'Error', errorAt: '10:00:04', failing: false },
  { why: 'is at work, with an older error', state: 'Processing', errorAt: '10:00:04', failing: false },
  { why: 'is trying again', state: 'Processing', errorAt: '10:00:06', failing: true },
  { why: 'is in error', state: 'Error', errorAt: '10:00:04', failing: true },
])('a deletion that $why: failing is $failing', ({ type = 'Delete', state, errorAt, failing }) => {
  const metadata = { annotations: { 'gardener.cloud/timestamp': time('10:00:05') } };
  const status = { lastOperation: { type, state }, lastError: { lastUpdateTime: time(errorAt) } };
  expect(isFailingToDelete({ metadata, status })).toBe(failing);
});
