import semver from 'semver';
import { z } from 'zod';

const source = z.string().optional();

export const dependencySchema = z
  .object({ package: source, provider: source, configuration: source, function: source, version: z.string() })
  .transform(({ version, ...sources }) => ({
    package: sources.package ?? sources.provider ?? sources.configuration ?? sources.function ?? '',
    version,
  }))
  .refine((dependency) => dependency.package !== '', 'a dependency names no package');

export type Dependency = z.infer<typeof dependencySchema>;

/** An active revision of any package. */
export interface Installed {
  /** Its repository, as normalized by `sourceOf`. */
  source: string;
  tag?: string;
  digest?: string;
}

export interface DependencyReport {
  found: number;
  installed: number;
  invalid: number;
  problems: string[];
}

/** Reads a range as Crossplane does: commas mean "and", and `!=` excludes. Undefined if it is no range. */
export function inRange(version: string, range: string): boolean | undefined {
  const exclusion = /!=\s*(\S+)/g;
  const alternatives = range.split('||').map((text) => {
    const terms = text.replaceAll(',', ' ');
    return {
      allowed: terms.replace(exclusion, ''),
      excluded: [...terms.matchAll(exclusion)].map(([, each = '']) => each),
    };
  });
  const ranges = alternatives.flatMap(({ allowed, excluded }) => [allowed, ...excluded]);
  if (ranges.some((each) => semver.validRange(each) === null)) return undefined;
  // Tags such as `v1` and `v1.2` count as versions too.
  const actual = /^v?\d+(\.\d+)?$/.test(version) ? (semver.coerce(version) ?? version) : version;
  return alternatives.some(
    ({ allowed, excluded }) =>
      semver.satisfies(actual, allowed) && !excluded.some((each) => semver.satisfies(actual, each)),
  );
}

function whyUnfit({ package: name, version }: Dependency, candidates: Installed[]): string | undefined {
  const pinned = /^sha\d+:/.test(version);
  if (!pinned && inRange('0.0.0', version) === undefined)
    return `${name} has the invalid version range "${version}"`;
  if (candidates.some(({ tag, digest }) => (pinned ? digest === version : inRange(tag ?? '', version))))
    return undefined;
  const have = candidates.map(({ tag, digest }) => (pinned ? (digest ?? tag) : (tag ?? digest)));
  return `${name} is installed at ${have.join(' and ')}, which is not within ${version}`;
}

export function checkDependencies(
  dependencies: Dependency[],
  installed: Installed[],
  sourceOf: (name: string) => string,
): DependencyReport {
  const report: DependencyReport = { found: dependencies.length, installed: 0, invalid: 0, problems: [] };
  for (const dependency of dependencies) {
    const wanted = sourceOf(dependency.package);
    const candidates = installed.filter((each) => each.source === wanted);
    const present = candidates.length > 0;
    const problem = present
      ? whyUnfit(dependency, candidates)
      : `${dependency.package} (${dependency.version}) is not installed`;
    if (present) report.installed += 1;
    if (present && problem) report.invalid += 1;
    if (problem) report.problems.push(problem);
  }
  return report;
}
