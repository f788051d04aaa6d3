import { expect, test } from 'vitest';
import { moduleSteps } from '../../../../src/workflows/kyma/module.js';

const ref = { kind: 'kyma', namespace: 'ns', name: 'shop' };

test.each([
  [true, expect.stringContaining('`pawl unpin kyma/ns/shop keda`')],
  [false, undefined],
])('the wait for a module names its pin, if it has one (%s)', async (pinned, nextAction) => {
  const module = { name: 'keda', branch: 'keda', manifest: 'm', action: 'install', awaitReady: true, pinned };
  const advice = [];
  const context = { advise: (given) => advice.push(given), until: async () => 'ready' };
  await moduleSteps(ref, [module], [], []).at(-1).run(context);
  expect(advice).toEqual([{ nextAction }]);
});
