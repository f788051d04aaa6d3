// Reads modulectl's module-config.yaml. A pushed version is final, so what the catalog would refuse fails here.
import { dirname, isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { isModuleName } from '../../operations/kyma/rules/names.js';
import { mandatoryChannel } from '../../operations/rollout/rules/types.js';
import { PawlError } from '../../lib/errors.js';
import { isRecord } from '../../lib/json.js';
import { parseYaml } from '../../lib/kube/yaml.js';
import { firstIssue } from '../../lib/schema.js';
import { isUrl, readText } from './files.js';

export const moduleNameIn = (component: string): string => component.slice(component.lastIndexOf('/') + 1);

export const componentName = z
  .string()
  .max(255, { error: 'must have at most 255 characters', abort: true })
  .regex(
    /^[a-z][-a-z0-9]*(\.[a-z][-a-z0-9]*)*\.[a-z]{2,}(\/[a-z][-a-z0-9_]*(\.[a-z][-a-z0-9_]*)*)+$/,
    'must be a domain and a path in lower case, such as example.com/module/hello',
  )
  // The name is a label's value too, which is one character shorter than the CRDs allow.
  .refine(
    (name) => isModuleName(moduleNameIn(name)) && moduleNameIn(name).length <= 63,
    'must end in a module name: words of three or more letters a-z, joined by "-", and at most 63 characters',
  );

const versionRule =
  'must be like 1.2.3 or 1.2.3-rc1, in lower case and at most 32 characters; the catalog takes no "v", no "+" and no dot in the suffix';
export const moduleVersion = z
  .string(versionRule)
  .max(32, versionRule)
  .regex(/^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[a-z]([0-9a-z-]*[0-9a-z])?)?$/, versionRule);

export const channelName = z
  .string()
  .regex(/^[a-z]{3,32}$/, 'must be 3 to 32 letters a-z')
  .refine((name) => !['none', mandatoryChannel].includes(name), 'is a reserved name');

export const namespaceName = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must name a namespace');

const word = '[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?';
const dnsLabel = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const key = z.string().regex(new RegExp(`^((?=[^/]{1,253}/)${dnsLabel}(\\.${dnsLabel})*/)?${word}$`));
const text = z.string('must be text: put it in quotes');
const labelValue = text.regex(new RegExp(`^(${word})?$`), 'must be the value of a label');
const name = z.string().min(1);
const link = z.url({ protocol: /^https?$/ });
const kind = { group: z.string(), version: name, kind: name };

/** modulectl takes a list or a mapping. */
const links = z.preprocess(
  (given) => (isRecord(given) ? Object.entries(given).map(([name, link]) => ({ name, link })) : given),
  z
    .array(z.strictObject({ name, link }))
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'has a name twice'),
);

const schema = z
  .strictObject({
    name: componentName,
    version: moduleVersion,
    manifest: name,
    defaultCR: name,
    namespace: namespaceName,
    repository: link,
    documentation: link,
    icons: links,
    resources: links,
    labels: z.record(key, labelValue),
    annotations: z.record(key, text),
    manager: z.strictObject({ ...kind, name, namespace: z.string().optional() }),
    associatedResources: z.array(z.strictObject(kind)),
    requiresDowntime: z.boolean(),
    beta: z.boolean(),
    internal: z.boolean(),
    team: z.string(),
    security: z.string(),
    securityScanEnabled: z.boolean(),
  })
  .partial()
  .refine(
    ({ repository, documentation, icons }) =>
      (repository && documentation) || !(repository || documentation || icons?.length),
    'give both repository and documentation, or neither and no icons',
  );

export type ModuleConfig = z.infer<typeof schema>;

/** A configuration that the command line has completed. */
export type Module = ModuleConfig & { name: string; version: string; manifest: string; configFile?: string };

/** Its paths are relative to the file. */
export async function readConfig(file: string): Promise<ModuleConfig & Pick<Module, 'configFile'>> {
  const [given, ...more] = parseYaml(await readText(file), { source: file });
  if (!isRecord(given) || more.length > 0)
    throw new PawlError('InvalidModule', `${file} must hold one mapping`);
  // `modulectl scaffold` leaves unused fields empty.
  const { data, error } = schema.safeParse(
    Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null && value !== '')),
  );
  if (error) throw new PawlError('InvalidModule', `${file}: ${firstIssue(error)}`);
  const beside = (path?: string): string | undefined =>
    !path || isUrl(path) || isAbsolute(path) ? path : join(dirname(file), path);
  return { ...data, manifest: beside(data.manifest), defaultCR: beside(data.defaultCR), configFile: file };
}
