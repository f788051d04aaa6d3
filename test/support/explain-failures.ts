import { afterEach } from 'vitest';
import { failures } from './failures.js';

afterEach(({ task }) => {
  if (task.result?.state !== 'fail') return;
  failures.seen = true;
  for (const explain of failures.explainers) console.error(explain());
});
