// A test host: user, network, mount, PID, UTS, IPC and cgroup namespaces with no link to this machine's network.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmod, chown, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { onPath } from '../../../src/sandbox/host/binaries.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { output, type RunOptions } from '../cli.js';
import { failures } from '../failures.js';
import { cache, type Programs } from './programs.js';
import { listen, relayTo } from './relay.js';

/** A machine's own address, unless it is given another. */
export const nodeAddress = '10.200.0.1';

/** Root inside is this user outside, so a kubelet cannot change the kernel's settings. */
export const rootInside = 1_500_000_000;
const asRootInside = ['setpriv', `--reuid=${rootInside}`, `--regid=${rootInside}`, '--clear-groups'];
const unshare = 'unshare --user --net --mount --pid --uts --ipc --cgroup --fork --mount-proc'.split(' ');

/** Why this machine cannot run a node, if it cannot. */
export function whyNoNodes(): string | undefined {
  if (process.getuid?.() !== 0) return 'a node needs root, to map its users to unprivileged ones';
  const missing = ['apt-get', 'micromamba', 'unshare', 'nsenter', 'setpriv'].find((name) => !onPath(name));
  if (missing) return `a node needs ${missing} on PATH`;
  const [command, ...args] = [...asRootInside, ...unshare, 'true'];
  const { status, stderr } = spawnSync(command, args, { encoding: 'utf8' });
  return status === 0 ? undefined : `the kernel refuses a node's namespaces: ${stderr.trim()}`;
}

/** For `describe.skipIf`. The default reporter shows no title of what it skips, so this prints the reason. */
export function skipping(reason: string | undefined): boolean {
  if (reason) process.stderr.write(`Skipped, because ${reason}\n`);
  return !!reason;
}

/** The home folder is closed to other users, so inside it holds only Pawl's cache. */
const enter = `
  mkdir cache && mount --bind "$CACHE" cache
  mount -t tmpfs -o mode=755 home "$HOME" && mkdir -p "$CACHE" && mount --bind cache "$CACHE"
  umount cache && rmdir cache
  exec "$@"`;

/** As process 1 it reaps orphans, and its end is the end of every process, mount and link. */
const init = ['bash', '-c', 'while sleep 3600; do :; done'];

const boot = (address: string) => `
  hostname node
  for dir in var/lib var/log; do mkdir -p "root/$dir" && mount --bind "root/$dir" "/$dir"; done
  mount -t tmpfs run /run
  for file in hosts resolv.conf; do mount --bind "$file" "/etc/$file"; done
  mount --make-rshared /
  ip link set lo up
  # The default route gives Service addresses a route. It leads into an empty bridge.
  ip link add node type bridge && ip address add ${address}/24 dev node && ip link set node up
  ip route add default dev node
  echo 1 > /proc/sys/net/ipv4/ip_forward`;

/** For machines that will be linked. Both are in the /24 of `nodeAddress`. */
export interface Addresses {
  address?: string;
  nameserver?: string;
}

/** `names` resolve to the machine itself. No other name resolves. */
export async function startMachine(
  programs: Programs,
  names: string[] = [],
  { address = nodeAddress, nameserver = address }: Addresses = {},
) {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-node-'));
  await chown(dir, rootInside, rootInside);
  await chmod(dir, 0o755);
  const env = { ...programs.env, HOME: dir, GOGC: '300' };
  const write = async (name: string, text: string) => {
    const file = join(dir, name);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
    await Promise.all([file, dirname(file)].map((each) => chown(each, rootInside, rootInside)));
    return file;
  };
  await write('hosts', `${loopback} localhost\n${address} node ${names.join(' ')}\n`);
  await write('resolv.conf', `nameserver ${nameserver}\n`);

  const holder = startChild({
    command: 'unshare',
    args: ['--mount', 'sh', '-ec', enter, 'sh', ...asRootInside, ...unshare, ...init],
    env: { ...env, HOME: homedir(), CACHE: cache },
    cwd: dir,
    logFile: join(dir, 'logs/machine.log'),
  });
  let pid = 0;
  await holder.waitUntil(async () => {
    pid = parseInt(await readFile(`/proc/${holder.pid}/task/${holder.pid}/children`, 'utf8'));
    return (await readFile(`/proc/${pid}/cmdline`, 'utf8')).startsWith(init[0]);
  });
  for (const map of ['uid_map', 'gid_map']) await writeFile(`/proc/${pid}/${map}`, `0 ${rootInside} 65536`);

  const inside = ['--target', String(pid), '--all', `--wdns=${dir}`];
  const run = (command: string, args: string[], options: RunOptions = {}) =>
    output('nsenter', [...inside, command, ...args], { ...options, env: { ...env, ...options.env } });
  await run('sh', ['-ec', boot(address)]);

  const relayFile = fileURLToPath(new URL('relay.js', import.meta.url));
  const relay = spawn('nsenter', ['--target', String(pid), '--net', process.execPath, relayFile, 'inside'], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const inTurn = pLimit(1);
  const ask = (message, server?) =>
    inTurn(() => {
      relay.send(message, server);
      return once(relay, 'message');
    });
  const offered = new Set<{ close(): void }>();
  const explain = () => `A machine's logs are in ${join(dir, 'logs')}`;
  failures.explainers.add(explain);

  /** As if its power were cut. */
  async function halt() {
    for (const server of offered) server.close();
    relay.kill('SIGKILL');
    await holder.stop('SIGKILL');
  }

  return {
    ...{ dir, pid, address, write, run, halt },

    /** The arguments with which `nsenter` runs a program of this machine on that one's network, with its DNS. */
    onNetwork: (command: string, args: string[]) => [
      ...['--target', String(pid), '--net', 'unshare', '--mount', 'sh', '-ec'],
      'for file in hosts resolv.conf; do mount --bind "$0/$file" "/etc/$file"; done; exec "$@"',
      ...[dir, command, ...args],
    ],

    /** Starts a process that ends with the machine. */
    start: (name: string, command: string, args: string[], more: NodeJS.ProcessEnv = {}) =>
      startChild({
        ...{ name, command: 'nsenter', args: [...inside, command, ...args] },
        env: { ...env, ...more },
        logFile: join(dir, `logs/${name}.log`),
      }),

    /** A port on this machine's loopback that leads to an address inside. */
    async reach(port: number, host = loopback): Promise<number> {
      const server = await listen(0, loopback);
      const { port: outside } = server.address();
      await ask({ target: { host, port } }, server);
      server.close();
      return outside;
    },

    /** Serves a port inside, by a handler or from a port on this machine's loopback. Answers how to close it. */
    async offer(port: number, served: number | ((socket) => void)) {
      const [, server] = await ask({ port });
      server.on(
        'connection',
        typeof served === 'number' ? relayTo({ host: loopback, port: served }) : served,
      );
      offered.add(server);
      return () => void server.close();
    },

    async stop() {
      failures.explainers.delete(explain);
      await halt();
      const keep = failures.seen || process.env.PAWL_KEEP_LOGS;
      await rm(keep ? join(dir, 'root/var/lib') : dir, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

export type Machine = Awaited<ReturnType<typeof startMachine>>;

/** Plugs a machine into the hub's bridge. Both ends of the cable are made inside the machines. */
export async function link(programs: Programs, hub: Machine, machine: Machine) {
  const name = `to${machine.address.split('.').pop()}`;
  // A bridge without a hardware address of its own takes a new one with each cable.
  await hub.run('ip', ['link', 'set', 'node', 'address', '02:00:00:00:00:01']);
  const cable = ['link', 'add', name, 'type', 'veth', 'peer', 'name', 'hub', 'netns', String(machine.pid)];
  await output('nsenter', ['--target', String(hub.pid), '--net', 'ip', ...cable], { env: programs.env });
  await hub.run('ip', ['link', 'set', name, 'master', 'node', 'up']);
  await machine.run('ip', ['link', 'set', 'hub', 'master', 'node', 'up']);
}
