// Runs a program that speaks Docker's credential helper protocol.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { basicOf, type Found } from './credentials.js';
import { KiB } from './errors.js';
import { readJson } from './json.js';
import { canonicalHost, type Repository } from './reference.js';

const outputLimitKiB = 64;
const answerSchema = z.object({ Username: z.string().default(''), Secret: z.string() });
const noLogin: Found = { problem: 'it has no login for this registry' };

interface Failure {
  code?: string | number | null;
  signal?: string | null;
  killed?: boolean;
  stdout?: string;
}

export const programOf = (helper: string): string => `docker-credential-${helper}`;

/** The name under which `docker login` stores a registry's login. */
export const serverOf = ({ host }: Repository): string =>
  canonicalHost(host) === canonicalHost('docker.io') ? 'https://index.docker.io/v1/' : host;

/** The program's output is never quoted, because it may hold a secret. */
function failureOf({ code, signal, killed, stdout = '' }: Failure, timeoutMs: number): Found {
  if (code === 'ENOENT') return { problem: 'it is not on the PATH' };
  if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
    return { problem: `it printed over ${outputLimitKiB} KiB` };
  if (killed) return { problem: `it ran for over ${timeoutMs / 1000} s` };
  if (stdout.trim() === 'credentials not found in native keychain') return noLogin;
  return { problem: `it failed with ${signal ?? `code ${code}`}` };
}

function loginIn(output: string): Found {
  try {
    const { Username, Secret } = readJson(Buffer.from(output), answerSchema, 'the output');
    if (!Secret) return noLogin;
    return {
      login: Username === '<token>' ? { identityToken: Secret } : { basic: basicOf(`${Username}:${Secret}`) },
    };
  } catch {
    return { problem: 'it printed no JSON with a Username and a Secret' };
  }
}

export async function askHelper(helper: string, server: string, timeoutMs: number): Promise<Found> {
  // A slash would make it a path, relative to the working directory.
  if (!/^[\w.-]+$/.test(helper)) return { problem: 'that is not the name of a program' };
  const running = promisify(execFile)(programOf(helper), ['get'], {
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
    maxBuffer: outputLimitKiB * KiB,
  });
  // A program may exit without reading its input.
  running.child.stdin?.on('error', () => {}).end(server);
  return running.then(
    ({ stdout }) => loginIn(stdout),
    (failure: Failure) => failureOf(failure, timeoutMs),
  );
}
