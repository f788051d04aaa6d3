// Builds Pawl's Dockerfile with buildah, on a stand-in for its base image.
import { cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { output } from '../cli.js';
import { cached, fromConda, type Programs } from './programs.js';

/** Debian's smallest system with conda-forge's Node. Like the real one, it has no system certificates. */
const baseSystem = ({ debian, env }: Programs, major: string) =>
  cached(`node-${major}-slim`, async (dir) => {
    await Promise.all([
      output('debootstrap', ['--variant=minbase', 'bookworm', join(dir, 'root')], {
        env: { ...env, DEBOOTSTRAP_DIR: join(debian, 'usr/share/debootstrap') },
      }),
      fromConda(join(dir, 'node'), `nodejs=${major}`),
    ]);
    for (const folder of ['bin', 'lib'])
      await output('cp', ['-a', join(dir, 'node', folder), join(dir, 'root/usr/local')]);
    // conda's first line of npm names the folder that it was installed in.
    await output('sed', ['-i', '1c#!/usr/bin/env node', ...['npm', 'npx'].map(cliIn(dir))]);
    for (const unused of ['node', 'root/var/cache/apt/archives', 'root/var/lib/apt/lists'])
      await rm(join(dir, unused), { recursive: true });
    await output('tar', ['-cf', join(dir, 'root.tar'), '-C', join(dir, 'root'), '.']);
    await rm(join(dir, 'root'), { recursive: true });
  });

const cliIn = (dir: string) => (name: string) =>
  join(dir, `root/usr/local/lib/node_modules/npm/bin/${name}-cli.js`);

/**
 * Writes `dir/docker`, whose `build` and `push` are buildah's and whose pushes go to the test's registry, and
 * gives it the Dockerfile's base image. That image trusts `publicCa` as it would a public authority.
 */
export async function standInDocker(programs: Programs, dir: string, registryPort: number, publicCa = '') {
  const [, base, major] = /^FROM (node:(\d+)-slim)/m.exec(await readFile('Dockerfile', 'utf8'));
  const context = join(dir, 'base');
  await mkdir(context, { recursive: true });
  await writeFile(join(dir, 'policy.json'), '{"default": [{"type": "insecureAcceptAnything"}]}');
  const docker = join(dir, 'docker');
  const script = `#!/bin/bash
    # Tests point this at nothing, which buildah refuses.
    unset DOCKER_CONFIG
    # buildah runs itself again with an empty environment, so its libraries must be where the system's are.
    libraries='mount -t overlay -o lowerdir=/usr/lib:${programs.debian}/usr/lib libraries /usr/lib && exec "$@"'
    buildah=(unshare --mount sh -c "$libraries" sh buildah --root ${dir}/storage --runroot ${dir}/run --storage-driver overlay)
    policy=(--signature-policy ${dir}/policy.json)
    # buildah would raise these limits, which it may not.
    limits=(--ulimit nofile=$(ulimit -Hn):$(ulimit -Hn) --ulimit nproc=4096:4096)
    case $1 in
      build) exec "\${buildah[@]}" build "\${policy[@]}" "\${limits[@]}" --isolation chroot --pull-never "\${@:2}" ;;
      push) exec "\${buildah[@]}" push "\${policy[@]}" --quiet --tls-verify=false --compression-level 1 "$2" \\
        "docker://127.0.0.1:${registryPort}/\${2#*/}" ;;
      *) exec "\${buildah[@]}" "$@" ;;
    esac`;
  await writeFile(docker, script, { mode: 0o755 });

  // npm must reach its registry as it does on this machine.
  const { NODE_EXTRA_CA_CERTS: own } = process.env;
  await writeFile(join(context, 'node.crt'), `${own ? await readFile(own, 'utf8') : ''}\n${publicCa}`);
  await writeFile(join(context, 'public.crt'), publicCa);
  await cp(join(await baseSystem(programs, major), 'root.tar'), join(context, 'root.tar'));
  const lines = [
    'FROM scratch',
    'ADD root.tar /',
    'COPY node.crt /etc/',
    'COPY public.crt /usr/local/share/ca-certificates/',
    'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin NODE_EXTRA_CA_CERTS=/etc/node.crt',
    // conda's Node looks for this file where it was installed.
    'ENV OPENSSL_CONF=/dev/null',
    `ENV npm_config_registry=${await output('npm', ['config', 'get', 'registry'])}`,
  ];
  await writeFile(join(context, 'Dockerfile'), lines.join('\n'));
  const run = (...args: string[]) => output(docker, args, { env: programs.env });
  await run('build', '--layers', '-t', `docker.io/library/${base}`, context);
  await rm(context, { recursive: true });
  return { run, base };
}
