// What deploy/monitoring asks of Prometheus, and what a process answers.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { load } from 'js-yaml';
import { onPath } from '../../../src/sandbox/host/binaries.js';
import { run } from '../../support/cli.js';

const pathOf = (name: string) =>
  fileURLToPath(new URL(`../../../deploy/monitoring/${name}`, import.meta.url));

export const rulesFile = pathOf('alerts.yaml');
export const rules = load(readFileSync(rulesFile, 'utf8')).groups.flatMap((group) => group.rules);
export const dashboard = JSON.parse(readFileSync(pathOf('dashboard.json'), 'utf8'));

/** With Grafana's variables filled in. */
export const queriesOf = ({ targets = [] }): string[] =>
  targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m').replace(/\$(kind|module)/g, '.*'));

export const dashboardQueries: string[] = dashboard.panels.flatMap(queriesOf);

export function promtool(args: string[], input?: string) {
  const program = process.env.PAWL_PROMTOOL ?? onPath('promtool');
  if (!program)
    throw new Error("put promtool, from Debian's prometheus, on PATH or name it in PAWL_PROMTOOL");
  return run(program, args, { input });
}

/** The metrics and the labels that a query names. */
export function namesIn(query: string) {
  const labelLists = /\{[^}]*\}|\b(?:by|on) \([^)]*\)/g;
  const bare = query.replace(/"[^"]*"|\[\w+\]/g, '');
  const words = (text: string) =>
    (text.match(/\b[a-z_]\w*\b(?!\s*\()/g) ?? []).filter((word) => !['and', 'or', 'unless'].includes(word));
  return {
    metrics: words(bare.replace(labelLists, (list) => (list.startsWith('{') ? ' ' : '()'))),
    labels: words((bare.match(labelLists) ?? []).join(' ')),
  };
}

export async function scrape({ metricsUrl }: { metricsUrl: string }) {
  const text = await (await fetch(metricsUrl)).text();
  const samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1))),
    value: Number(value),
  }));
  const sum = (name: string, labels = {}) =>
    samples
      .filter((sample) => sample.name === name)
      .filter((sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value))
      .reduce((total, { value }) => total + value, 0);
  return { text, samples, sum };
}
