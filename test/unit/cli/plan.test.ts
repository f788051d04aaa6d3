import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readEntries } from '../../../src/cli/plan/files.js';
import { renderPreview } from '../../../src/cli/plan/render.js';

test.each([
  ['# nothing yet\n---\n', 'holds nothing'],
  ['{apiVersion: v1, kind: Secret, metadata: {name: login}}', 'holds Secret login'],
])('a file of %j is refused', async (text, cause) => {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-plan-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  await writeFile(join(dir, 'release.yaml'), text);
  await expect(readEntries(join(dir, 'release.yaml'), 'kcp-system')).rejects.toThrow(cause);
});

test("a large fleet takes a few lines, and a module's text cannot recolour them", () => {
  const move = { action: 'upgrade', from: '1.0.0', to: '2.0.0' };
  const clusters = Array.from({ length: 2500 }, (_, index) => `kyma/kcp-system/c${index}`);
  const objects = [{ change: 'changed', kind: 'ConfigMap', name: 'app', diff: '-a\n+\x1b[31m' }];
  const text = renderPreview({
    notices: [],
    affected: clusters.map((cluster) => ({ cluster, module: 'app', channel: 'regular', ...move })),
    dryRuns: clusters.map((cluster) => ({ cluster, changes: [{ name: 'app', ...move, objects }] })),
  });
  expect(text.split('\n')).toEqual([
    'app/regular: 2500 clusters',
    '  WAVE  CHANGE                  CLUSTERS  WHICH',
    '  -     upgrade 1.0.0 to 2.0.0  2500      c0, c1, c2 and 2497 more',
    '',
    'Dry run on kyma/kcp-system/c0, and alike on c1, c2, c3 and 2496 more',
    '  app: upgrade 1.0.0 to 2.0.0',
    '    ~ changed ConfigMap app',
    '        -a',
    '        +\\u001b[31m',
  ]);
});
