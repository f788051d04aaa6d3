import { z } from 'zod';
import { packageKindNames } from './names.js';
import { inRange } from './ranges.js';

const text = z.string().nullish();

export const dependencySchema = z
  .object({
    package: text,
    kind: text,
    provider: text,
    configuration: text,
    function: text,
    version: z.string(),
  })
  .transform(({ version, kind: named, package: name, ...byKind }) => {
    const kind = packageKindNames.find((each) => (name ? each === named?.toLowerCase() : byKind[each]));
    return { package: name ?? (kind && byKind[kind]) ?? '', ...(kind && { kind }), version };
  })
  .refine((dependency) => dependency.package !== '', 'a dependency names no package');

export type Dependency = z.infer<typeof dependencySchema>;

/** A version of a package. */
export interface Release {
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

export const isDigest = (range: string): boolean => /^sha\d+:/.test(range);

export const isRange = (range: string): boolean => isDigest(range) || inRange('0.0.0', range) !== undefined;

export const fits = ({ tag, digest }: Omit<Release, 'source'>, range: string): boolean =>
  isDigest(range) ? digest === range : !!inRange(tag ?? '', range);

export function whyUnfit({ package: name, version }: Dependency, candidates: Release[]): string | undefined {
  if (!isRange(version)) return `${name} has the invalid version range "${version}"`;
  if (candidates.some((each) => fits(each, version))) return undefined;
  const have = candidates.map(({ tag, digest }) => (isDigest(version) ? (digest ?? tag) : (tag ?? digest)));
  return `${name} is installed at ${have.join(' and ')}, which is not within ${version}`;
}

export function checkDependencies(
  dependencies: Dependency[],
  installed: Release[],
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
