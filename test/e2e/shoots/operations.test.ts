// Everything that needs no real control plane shares one world. Its garden and its seed are two clusters.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../../support/index.js';
import { failureCases } from './operations/failures.js';
import { requestCases } from './operations/requests.js';
import { seedCases, wholeLifeCases } from './operations/seed.js';
import { pawl, startStage, world } from './operations/stage.js';
import { placementCases, tenantCases } from './operations/tenants.js';
import { timingCases } from './operations/timing.js';

beforeAll(startStage);
afterAll(() => world?.stop());

// These stop every shoot of the seed, so they run alone. The first deletes all Workers with their CRD.
describe('the seed', seedCases);
describe('placement', placementCases);

describe.concurrent('in a seed that is ready', () => {
  describe('time', timingCases);
  describe('a shoot with workers', wholeLifeCases);
  describe('failures', failureCases);
  describe('requests', requestCases);
  describe('tenants', tenantCases);
});

// Last, because the command shows no details if a busy worker answers too late.
test("pawl status shows a shoot's steps, switches and hosts", async () => {
  const { details, steps } = await eventually(async () => {
    const shown = JSON.parse((await pawl('status', 'shoot/garden-local/annotation', '-o', 'json')).stdout);
    expect(shown).toHaveProperty('details');
    return shown;
  });
  expect(details).toMatchObject({
    apiServer: 'running',
    monitoring: 'on',
    plutonoHost: 'gu-local--annotation.ingress.local.seed.local.gardener.cloud',
  });
  expect(steps.filter(({ state }) => state === 'Succeeded').length).toBeGreaterThan(20);
});
