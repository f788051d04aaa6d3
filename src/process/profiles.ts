import { Session } from 'node:inspector/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Routes } from './http.js';

const index = `profile?seconds=30  CPU profile (save as .cpuprofile and open in Chrome's DevTools or speedscope)
heap                where live memory was allocated (save as .heapprofile)
cmdline             the command line
`;

const json = (value: unknown): Answer => ({ contentType: 'application/json', body: JSON.stringify(value) });
const goOnly = (): Answer => ({ status: 501, body: 'this exists only for Go programs: see /debug/pprof/\n' });

/** The heap is sampled, never dumped: a dump would stop the process and show every credential in it. */
export async function profileRoutes(timeoutMs: number): Promise<Routes> {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('HeapProfiler.startSampling');
  let profiling = false;

  async function profileCpu(query: URLSearchParams): Promise<Answer> {
    const ms = Number(query.get('seconds') ?? 30) * 1000;
    if (!(ms > 0 && ms <= timeoutMs)) {
      return { status: 400, body: `seconds must be above 0 and at most ${timeoutMs / 1000}\n` };
    }
    if (profiling) return { status: 409, body: 'a CPU profile is already being taken\n' };
    profiling = true;
    try {
      await session.post('Profiler.start');
      await sleep(ms);
      return json((await session.post('Profiler.stop')).profile);
    } finally {
      profiling = false;
    }
  }

  return {
    '/debug/pprof/': () => ({ body: index }),
    '/debug/pprof/cmdline': () => ({ body: process.argv.join('\0') }),
    '/debug/pprof/profile': profileCpu,
    '/debug/pprof/heap': async () => json((await session.post('HeapProfiler.getSamplingProfile')).profile),
    '/debug/pprof/symbol': goOnly,
    '/debug/pprof/trace': goOnly,
  };
}
