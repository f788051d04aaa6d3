import { listPath, withoutSweeps } from '../../engine/links.js';
import { commandLine, quote } from '../../lib/shell.js';
import { runtimeKymaName, runtimeNamespace } from '../../operations/kyma/rules/names.js';
import { toolPath, writeTool } from '../host/tools.js';
import { envOf, pawlBin } from '../pawl-process.js';
import type { Cluster } from '../servers/cluster.js';
import { flagsOf } from '../servers/server.js';
import type { Sandbox } from '../types.js';
import { enabledModules } from './fleet.js';

/** Writes `pawl`, `kubectl` and `temporal` commands that reach this sandbox whatever the shell's settings. */
export async function writeTools(sandbox: Sandbox, runArgs: string[] = []): Promise<void> {
  const env = {
    ...envOf(sandbox),
    KUBECONFIG: sandbox.controlPlane.kubeconfigPath,
    PAWL_REGISTRY: sandbox.registry.url,
  };
  const tools = {
    pawl: [process.execPath, pawlBin],
    kubectl: [sandbox.binaries.kubectl],
    temporal: [sandbox.binaries.temporal],
  };
  const runFlags = commandLine(...flagsOf(sandbox.runFlags), ...runArgs);
  const informDoctor = `if [ "$1" = doctor ]; then shift; set -- doctor ${runFlags} "$@"; fi`;
  // Or `pawl plan` would look for the demo's packages in a public registry.
  const registry = quote(`--package-default-registry=${sandbox.registry.host}`);
  const informPlan = [
    'if [ "$1" = plan ]; then case " $* " in',
    '  *-package-default-registry*) ;;',
    `  *" -- "*) set -- "$@" ${registry} ;;`,
    `  *) set -- "$@" -- ${registry} ;;`,
    'esac; fi',
  ];
  for (const [name, command] of Object.entries(tools)) {
    const script = [
      ...Object.entries(env).map(([key, value = '']) => `export ${key}=${quote(value)}`),
      ...(name === 'pawl' ? [informDoctor, ...informPlan] : []),
      `exec ${commandLine(...command)} "$@"`,
    ];
    await writeTool(toolPath(sandbox, name), script);
  }
}

function thingsToTry(sandbox: Sandbox): [what: string, command: string][] {
  const status: [string, string] = [
    "See the fleet. Add an object's name for its steps, attempts and errors.",
    commandLine(toolPath(sandbox, 'pawl'), 'status'),
  ];
  const [first, last] = [sandbox.runtimes.at(0), sandbox.runtimes.at(-1)];
  if (!first || !last) return [status];

  const editKyma = (runtime: Cluster, spec: object): string =>
    `${commandLine(toolPath(sandbox, 'kubectl'), '--kubeconfig', runtime.kubeconfigPath)} \\\n       ` +
    commandLine(
      ...['-n', runtimeNamespace, 'patch', 'kyma', runtimeKymaName],
      ...['--type', 'merge', '-p', JSON.stringify({ spec })],
    );
  const modules = [...enabledModules, 'audit-log'].map((name) => ({ name }));
  return [
    status,
    [`Enable a module on ${first.name}, and follow its run in the UI.`, editKyma(first, { modules })],
    [
      `Upgrade ${last.name}. Then try channel "experimental", whose release is broken.`,
      editKyma(last, { channel: 'fast' }),
    ],
  ];
}

export function welcome(sandbox: Sandbox, dashboardUrl: string): string {
  const rows = [
    ['Dashboard', dashboardUrl],
    [
      'Temporal UI',
      sandbox.temporal && `${sandbox.temporal.ui}/${listPath(sandbox.temporal.namespace, withoutSweeps)}`,
    ],
    ...[...sandbox.seeds, ...sandbox.runtimes].map(({ name, kubeconfigPath }) => [name, kubeconfigPath]),
    ["Pawl's log", sandbox.logFile('pawl')],
  ];
  return [
    '',
    'The sandbox is up. Its servers are real; its pods and registry are stand-ins.',
    '',
    ...rows.map(([label = '', value]) => `  ${label.padEnd(15)}${value}`),
    '',
    'Things to try, in another terminal:',
    ...thingsToTry(sandbox).map(([what, command], index) => `\n  ${index + 1}. ${what}\n     ${command}`),
    '',
    'Ctrl-C stops everything, and the same command resumes.',
    '',
  ].join('\n');
}
