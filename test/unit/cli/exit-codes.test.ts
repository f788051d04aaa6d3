import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { pawl } from '../../support/cli.js';

describe.concurrent('with no servers', () => {
  test.each([
    { line: '--help', code: 0, stdout: /status.*\n.*retry/s },
    { line: 'worker -help', code: 0, stdout: /--sync-namespace string\n.*default kyma-system/ },
    { line: 'help status', code: 0, stdout: /--output/ },
    { line: 'staus', code: 2, stderr: /Did you mean status/ },
    { line: 'run --nope', code: 2, stderr: /flag provided but not defined: -nope/ },
    { line: 'starter --failure-max-delay 1d', code: 2, stderr: /expected a duration/ },
    { line: 'run', code: 1, stdout: /"level":"ERROR".*runtime watcher image tag is not provided/ },
    { line: 'starter --in-kcp-mode=false --kubeconfig=absent', code: 1, stdout: /InvalidKubeconfig/ },
    { line: 'retry kymas/a', code: 2, stderr: /as kyma\/<namespace>\/<name>\./ },
    { line: 'cancel kyma/a/\u001b[2J', code: 2, stderr: /kyma\/a\/\\u001b\[2J/ },
    { line: 'plan', code: 2, stderr: /say what to plan/ },
    { line: 'plan app@', code: 2, stderr: /"app@" is not a Kyma, a package, or <module>/ },
    { line: 'plan --all --error Unreachable', code: 2, stderr: /--error needs Temporal/ },
    { line: 'plan -f absent.yaml', code: 1, stderr: /cannot read absent.yaml/ },
    { line: 'rollout rollback app -o json', code: 2, stderr: /need --dry-run/ },
    { line: 'cancel --yes', code: 2, stderr: /name the object to cancel, or give a filter/ },
    { line: 'retry kyma/a/b --state Held', code: 2, stderr: /an object or filters, not both/ },
    { line: 'status --error a"b', code: 2, stderr: /A class is one word/ },
    { line: 'doctor --nope', code: 2, stderr: /flag provided but not defined: -nope/ },
    { line: 'status -o yaml', code: 2, stderr: /table, json/ },
  ])('pawl $line exits with $code', async ({ line, code, stdout = /^$/, stderr = /^$/ }) => {
    expect(await pawl(line.split(' '))).toEqual({
      code,
      stdout: expect.stringMatching(stdout),
      stderr: expect.stringMatching(stderr),
    });
  });

  test('an unreachable Temporal is named, with the setting that finds it', async () => {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const address = `127.0.0.1:${server.address().port}`;
    const result = await pawl(['status'], { env: { TEMPORAL_ADDRESS: address } });
    server.close();
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`cannot reach Temporal at ${address} (TEMPORAL_ADDRESS)`),
    });
  });
});
