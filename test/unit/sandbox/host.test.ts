import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { findBinaries, findKubernetesBinary, findTool, onPath } from '../../../src/sandbox/host/binaries.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { openFolder } from '../../../src/sandbox/host/folder.js';
import { close, tryListen } from '../../../src/sandbox/host/listen.js';
import { Ports, serviceRangeOf } from '../../../src/sandbox/host/ports.js';
import { writeTool } from '../../../src/sandbox/host/tools.js';
import { eventually } from '../../support/eventually.js';
import { descendantsOf, isAlive } from '../../support/processes.js';

const root = mkdtempSync(join(tmpdir(), 'pawl-test-'));
const newDir = () => mkdtempSync(join(root, 'case-'));
afterAll(() => rmSync(root, { recursive: true }));

describe('binaries', () => {
  /** A PATH that holds only these shell scripts, and an empty cache. */
  function machineWith(scripts) {
    const dir = newDir();
    for (const [name, body] of Object.entries(scripts)) {
      writeFileSync(join(dir, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
    }
    const installs = () => readFileSync(join(dir, 'installs'), 'utf8').trim().split('\n').sort();
    // The mirror is no URL, so a download that begins by mistake reaches no host.
    const env = { PATH: dir, PAWL_CACHE_DIR: join(dir, 'cache'), PAWL_DOWNLOAD_MIRROR: 'none' };
    return { dir, installs, env };
  }
  const installer = 'for spec; do :; done; echo "$spec" >> "${0%/*}/installs"; mkdir -p "$4/bin"';

  test('what is on PATH is used, and concurrent callers fetch the rest once', async () => {
    const machine = machineWith({ kubectl: '', etcd: '', conda: installer });
    const [found] = await Promise.all([findBinaries(machine), findBinaries(machine), findBinaries(machine)]);
    expect(found.etcd).toBe(join(machine.dir, 'etcd'));
    expect(found.temporal).toContain(machine.env.PAWL_CACHE_DIR);
    expect(machine.installs()).toEqual(['kubernetes-server=1.34', 'temporalio-cli=1.7']);
  });

  test("no sandbox's own command is taken for the program, however PATH leads to it", async () => {
    const real = join(machineWith({ kubectl: '' }).dir, 'kubectl');
    const root = newDir();
    const at = (...names) => join(root, ...names);
    for (const dir of ['damaged/tools', 'relinked/tools', 'links', 'copies', 'folders/kubectl'])
      mkdirSync(at(dir), { recursive: true });
    for (const dir of ['damaged', 'relinked']) writeFileSync(at(dir, 'sandbox-state.json'), '{}');
    // As format 1 wrote it, when it found itself on PATH.
    const damaged = [
      '#!/bin/sh',
      String.raw`unset $(env | sed -n 's/^\(TEMPORAL_[A-Z0-9_]*\)=.*/\1/p')`,
      `exec ${at('damaged/tools/kubectl')} "$@"`,
    ].join('\n');
    for (const dir of ['damaged/tools', 'copies'])
      writeFileSync(at(dir, 'kubectl'), damaged, { mode: 0o700 });
    symlinkSync(at('damaged/tools'), at('shortcut'));
    symlinkSync(at('damaged/tools/kubectl'), at('links/kubectl'));
    symlinkSync(real, at('relinked/tools/kubectl'));

    const entries = ['damaged/tools/', 'shortcut', 'links', 'copies', 'relinked/tools', 'folders'].map(
      (dir) => at(dir),
    );
    for (const entry of [...entries, relative('.', at('damaged/tools'))])
      expect(onPath('kubectl', { PATH: `${entry}:${join(real, '..')}` }), entry).toBe(real);

    const program = readFileSync(real, 'utf8');
    await writeTool(at('relinked/tools/kubectl'), [`exec ${real}`]);
    expect(readFileSync(real, 'utf8')).toBe(program);
  });

  test('a tool that only suites need is fetched alone, when it is asked for', async () => {
    const machine = machineWith({ micromamba: installer });
    expect(await findTool('helm', machine)).toContain(machine.env.PAWL_CACHE_DIR);
    expect(machine.installs()).toEqual(['kubernetes-helm=4.2']);
  });

  test("the kubelet and kube-proxy come from the servers' package, which then needs no installer", async () => {
    const machine = machineWith({ micromamba: installer });
    const kubelet = await findTool('kubelet', machine);
    rmSync(join(machine.dir, 'micromamba'));
    expect(await findKubernetesBinary('kube-proxy', '1.34', machine)).toBe(join(kubelet, '../kube-proxy'));
    expect(machine.installs()).toEqual(['kubernetes-server=1.34']);
  });

  test('an install that broke off shows its cause, and is redone from nothing', async () => {
    const failOnce = '[ -e "$0.ran" ] || { touch "$0.ran" "$4/half"; echo no space left; exit 1; }';
    const machine = machineWith({ mamba: `${installer}; ${failOnce}` });
    await expect(findKubernetesBinary('kube-apiserver', '1.33', machine)).rejects.toThrow('no space left');
    const binary = await findKubernetesBinary('kube-apiserver', '1.33', machine);
    expect(machine.installs()).toHaveLength(2);
    expect(existsSync(join(binary, '../../half'))).toBe(false);
  });

  test('a server on PATH is used only for its own minor version', async () => {
    const machine = machineWith({ 'kube-apiserver': 'echo Kubernetes v1.34.3', micromamba: installer });
    const find = (minor) => findKubernetesBinary('kube-apiserver', minor, machine);
    expect(await find('1.34')).toBe(join(machine.dir, 'kube-apiserver'));
    expect(await find('1.3')).toContain('kubernetes-server-1.3/');
    await expect(find('../1.33')).rejects.toMatchObject({ errorClass: 'InvalidVersion' });
  });
});

describe('a child process', () => {
  const shell = (script, logFile = join(newDir(), 'log')) =>
    startChild({ name: 'server', command: '/bin/sh', args: ['-c', script], logFile });
  const never = async () => false;

  test("that fails to start shows the end of its own log, not an earlier run's", async () => {
    const logFile = join(newDir(), 'log');
    await shell('echo earlier', logFile).exited;
    await expect(shell('echo bad flag >&2; exit 3', logFile).waitUntil(never)).rejects.toThrow(
      `server did not start: it exited with code 3. The end of ${logFile}:\nbad flag`,
    );
  });

  test('that does not exist is an error, not a crash', async () => {
    const child = startChild({ command: join(root, 'absent'), args: [], logFile: join(newDir(), 'log') });
    await expect(child.waitUntil(never)).rejects.toThrow('ENOENT');
  });

  test('that ignores SIGTERM is killed, and its own children with it', async () => {
    const child = shell('trap "" TERM; /bin/sleep 60 & echo up; wait');
    await child.waitUntil(async () => child.logs().includes('up'));
    const children = descendantsOf(child.pid);
    expect(children).toHaveLength(1);
    expect(await child.stop('SIGTERM', 50)).toEqual({ code: null, signal: 'SIGKILL' });
    await eventually(() => expect(children.filter(isAlive)).toEqual([]));
  });
});

describe('ports', () => {
  test('sandboxes that start at once share neither a port nor a Service range', async () => {
    const sandboxes = Array.from({ length: 4 }, () => new Ports());
    const ports = await Promise.all(
      sandboxes.flatMap((each) => Array.from({ length: 40 }, () => each.any())),
    );
    await Promise.all(sandboxes.map((each) => each.release()));
    expect(new Set(ports).size).toBe(160);
    expect(new Set(ports.map(serviceRangeOf)).size).toBe(160);
  });

  test('Service ranges stay on loopback, clear of 127.0.0.1', () => {
    expect([20_000, 32_735].map(serviceRangeOf)).toEqual(['127.16.0.0/22', '127.214.252.0/22']);
  });

  test('a named port is kept across runs, and refused by name while another holds it', async () => {
    const stored = {};
    const [earlier, later] = [new Ports(stored), new Ports(stored)];
    const port = await earlier.named('registry');
    await expect(later.named('registry')).rejects.toThrow(
      `port ${port}, which this sandbox uses for registry`,
    );
    await earlier.release();
    expect(await later.toListenOn('registry')).toBe(port);

    const squatter = await tryListen({ host: '127.0.0.1', port });
    await expect(later.toListenOn('registry')).rejects.toMatchObject({ errorClass: 'PortTaken' });
    await Promise.all([close(squatter), later.release()]);
  });
});

describe("a sandbox's folder", () => {
  test('has one user at a time, and remembers', async () => {
    const dir = newDir();
    const folder = await openFolder(dir);
    await expect(openFolder(`${dir}/.`)).rejects.toMatchObject({ errorClass: 'AlreadyRunning' });
    folder.state.seeded.push('catalog');
    folder.save();
    await folder.release();
    const again = await openFolder(dir);
    expect(again.state.seeded).toEqual(['catalog']);
    await again.release();
  });

  test.each(['{"format":2,"ports":{},"seeded":[]}', '{"format":'])(
    'is left as it is given %s',
    async (text) => {
      const file = join(newDir(), 'sandbox-state.json');
      writeFileSync(file, text);
      await expect(openFolder(join(file, '..'))).rejects.toThrow('cannot be resumed');
      expect(readFileSync(file, 'utf8')).toBe(text);
    },
  );

  test("is refused if it holds somebody else's data under a name that the sandbox uses", async () => {
    const dir = newDir();
    mkdirSync(join(dir, 'etcd'));
    await expect(openFolder(dir)).rejects.toMatchObject({ errorClass: 'InvalidFolder' });
  });
});
