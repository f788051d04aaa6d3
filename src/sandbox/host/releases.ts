// Where each program's makers publish it. The versions are the ones that conda-forge has.
import { PawlError } from '../../lib/errors.js';

export interface Release {
  name: string;
  version: string;
  url: string;
  /** Holds the SHA-256 of the file at `url`: alone, or in a list as `sha256sum` writes it. */
  checksumUrl: string;
  /** The program's path in the archive, if `url` is a tar.gz. */
  entry?: string;
}

const kubernetesVersions: Record<string, string> = { '1.33': '1.33.4', '1.34': '1.34.3' };
const goArchOf: Record<string, string> = { 'linux-x64': 'amd64', 'linux-arm64': 'arm64' };

type Maker = (arch: string) => Omit<Release, 'name'>;

const fromEtcd =
  (program: string): Maker =>
  (arch) => {
    const version = '3.4.16';
    const page = `https://github.com/etcd-io/etcd/releases/download/v${version}`;
    const folder = `etcd-v${version}-linux-${arch}`;
    const url = `${page}/${folder}.tar.gz`;
    return { version, url, checksumUrl: `${page}/SHA256SUMS`, entry: `${folder}/${program}` };
  };

const makers: Record<string, Maker> = {
  etcd: fromEtcd('etcd'),
  etcdctl: fromEtcd('etcdctl'),
  temporal(arch) {
    const version = '1.7.0';
    const page = `https://github.com/temporalio/cli/releases/download/v${version}`;
    const url = `${page}/temporal_cli_${version}_linux_${arch}.tar.gz`;
    return { version, url, checksumUrl: `${page}/checksums.txt`, entry: 'temporal' };
  },
  helm(arch) {
    const version = '4.2.0';
    const url = `https://get.helm.sh/helm-v${version}-linux-${arch}.tar.gz`;
    return { version, url, checksumUrl: `${url}.sha256`, entry: `linux-${arch}/helm` };
  },
};

/** Undefined if Pawl knows no such download. `minor` matters only for Kubernetes' programs. */
export function releaseOf(
  name: string,
  minor: string,
  platform = `${process.platform}-${process.arch}`,
): Release | undefined {
  const arch = goArchOf[platform];
  if (!arch) return undefined;
  const maker = makers[name];
  if (maker) return { name, ...maker(arch) };
  const version = kubernetesVersions[minor];
  if (!version) return undefined;
  const url = `https://dl.k8s.io/release/v${version}/bin/linux/${arch}/${name}`;
  return { name, version, url, checksumUrl: `${url}.sha256` };
}

export const noDownload = (name: string, spec: string): PawlError =>
  new PawlError(
    'MissingBinaries',
    `${name} (${spec}) is not installed, and Pawl downloads only for ${Object.keys(goArchOf).join(' and ')}, ` +
      `and only Kubernetes ${Object.keys(kubernetesVersions).join(' and ')}. ` +
      `Install micromamba (https://mamba.readthedocs.io), mamba or conda, or put ${name} on PATH.`,
  );

/** A mirror has each file at `<mirror>/<host>/<path>`. */
export function fromMirror(release: Release, mirror: string | undefined): Release {
  if (!mirror) return release;
  // The message does not quote it, since it may hold a password.
  if (!/^https?:\/\/[^@]+$/.test(mirror)) {
    const problem = 'PAWL_DOWNLOAD_MIRROR must be an http or https URL, with no user name or password';
    throw new PawlError('MissingBinaries', problem);
  }
  const move = (url: string): string => `${mirror.replace(/\/+$/, '')}/${url.slice('https://'.length)}`;
  return { ...release, url: move(release.url), checksumUrl: move(release.checksumUrl) };
}
