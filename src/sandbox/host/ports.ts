import { randomInt } from 'node:crypto';
import type { Server } from 'node:net';
import pLimit from 'p-limit';
import { PawlError } from '../../lib/errors.js';
import { close, tryListen } from './listen.js';

export const loopback = '127.0.0.1';

// Below the range that the kernel gives to outgoing connections, so a stopped server's port stays free.
const firstPort = 20_000;
const blockSize = 32;
const blockCount = 398;

const blockOf = (port: number): number => port - ((port - firstPort) % blockSize);

async function isFree(port: number): Promise<boolean> {
  const server = await tryListen({ host: loopback, port });
  if (server) await close(server);
  return server !== undefined;
}

export async function assertFree(port: number, purpose: string, advice: string): Promise<void> {
  if (await isFree(port)) return;
  throw new PawlError('PortTaken', `port ${port}, needed for ${purpose}, is already in use. ${advice}`);
}

export const standardPorts = { grpc: 7233, ui: 8233, dashboard: 8234 };

export async function assertStandardPortsFree(): Promise<void> {
  const advice = 'Stop what uses it, or add --free-ports (with npm: npm start -- --free-ports).';
  await assertFree(standardPorts.grpc, 'Temporal', advice);
  await assertFree(standardPorts.ui, 'the Temporal UI', advice);
  await assertFree(standardPorts.dashboard, 'the dashboard', advice);
}

/** A loopback range of 1,022 addresses that belongs to whoever holds the port. */
export function serviceRangeOf(port: number): string {
  const index = port - firstPort;
  return `127.${16 + Math.floor(index / 64)}.${(index % 64) * 4}.0/22`;
}

/**
 * Hands out ports that no other sandbox will take, even while nothing listens on them. Ports come in
 * blocks, and a block belongs to the process that listens on its first port.
 */
export class Ports {
  private readonly blocks = new Map<number, Server>();
  private readonly given: Set<number>;
  private readonly inTurn = pLimit(1);

  /** `byName` holds an earlier run's ports. It gains each new one, and `save` is then called. */
  constructor(
    private readonly byName: Record<string, number> = {},
    private readonly save: () => void = () => {},
  ) {
    this.given = new Set(Object.values(byName));
  }

  /** The same port on every run of this sandbox: stored objects refer to it. */
  named(name: string): Promise<number> {
    return this.inTurn(async () => {
      const port = this.byName[name] ?? (await this.next());
      this.byName[name] = port;
      this.save();
      if (this.blocks.has(blockOf(port)) || (await this.claim(blockOf(port)))) return port;
      throw new PawlError(
        'PortTaken',
        `port ${port}, which this sandbox uses for ${name}, is reserved by another process, ` +
          'probably another sandbox. Stop that one, or start afresh with another --dir.',
      );
    });
  }

  /** Like `named`, for a server that is about to listen. */
  async toListenOn(name: string): Promise<number> {
    const port = await this.named(name);
    await assertFree(port, name, 'Stop what uses it, or start afresh with another --dir.');
    return port;
  }

  /** A port for this run only. */
  any(): Promise<number> {
    return this.inTurn(() => this.next());
  }

  async release(): Promise<void> {
    await Promise.all([...this.blocks.values()].map(close));
    this.blocks.clear();
  }

  private async claim(block: number): Promise<boolean> {
    const server = await tryListen({ host: loopback, port: block });
    if (server) this.blocks.set(block, server);
    return server !== undefined;
  }

  private async next(): Promise<number> {
    for (let attempt = 0; attempt < blockCount; attempt++) {
      for (const block of this.blocks.keys()) {
        for (let port = block + 1; port < block + blockSize; port++) {
          if (this.given.has(port)) continue;
          this.given.add(port);
          if (await isFree(port)) return port;
        }
      }
      await this.claim(firstPort + randomInt(blockCount) * blockSize);
    }
    throw new PawlError('PortTaken', `no port is free from ${firstPort} upwards`);
  }
}
