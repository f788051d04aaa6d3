// The makers' release pages on loopback, laid out as a mirror. It shares no address with the source.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack, type Headers } from 'tar-stream';

type Page = string | Buffer | ((response: ServerResponse) => void);

export const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');

export async function tarGz(entries: (Headers & { content?: string | Buffer })[]) {
  const archive = pack();
  for (const { content = '', ...header } of entries) archive.entry(header, content);
  archive.finalize();
  return gzipSync(await buffer(archive), { level: 1 });
}

export const pathsFor = (arch = process.arch === 'x64' ? 'amd64' : process.arch) => ({
  arch,
  etcd: `/github.com/etcd-io/etcd/releases/download/v3.4.16/etcd-v3.4.16-linux-${arch}.tar.gz`,
  etcdSums: '/github.com/etcd-io/etcd/releases/download/v3.4.16/SHA256SUMS',
  temporal: `/github.com/temporalio/cli/releases/download/v1.7.0/temporal_cli_1.7.0_linux_${arch}.tar.gz`,
  temporalSums: '/github.com/temporalio/cli/releases/download/v1.7.0/checksums.txt',
  helm: `/get.helm.sh/helm-v4.2.0-linux-${arch}.tar.gz`,
  kubernetes: (name: string, version = '1.34.3') =>
    `/dl.k8s.io/release/v${version}/bin/linux/${arch}/${name}`,
});

/** Every program, in its makers' layout. */
export async function makersPages(contentOf: (name: string) => string | Buffer, paths = pathsFor()) {
  const pages = new Map<string, Page>();
  const withChecksum = (path: string, content: string | Buffer) =>
    pages.set(path, content).set(`${path}.sha256`, `${sha256(content)}\n`);
  // GitHub lists all of a release's checksums in one file, and redirects to its storage.
  const onGitHub = (path: string, sums: string, content: Buffer) => {
    const list = `${sha256('')}  other.zip\n${sha256(content)}  ${path.split('/').at(-1)}\n`;
    for (const [each, page] of Object.entries({ [path]: content, [sums]: list })) {
      pages.set(each, (response) => response.writeHead(302, { location: `/storage${each}` }).end());
      pages.set(`/storage${each}`, page);
    }
  };
  const archiveOf = (folder: string, name: string) =>
    tarGz([
      { name: `${folder}LICENSE`, content: 'text' },
      { name: `${folder}${name}`, content: contentOf(name) },
      { name: `${folder}README.md`, content: 'text' },
    ]);

  onGitHub(paths.etcd, paths.etcdSums, await archiveOf(`etcd-v3.4.16-linux-${paths.arch}/`, 'etcd'));
  onGitHub(paths.temporal, paths.temporalSums, await archiveOf('', 'temporal'));
  withChecksum(paths.helm, await archiveOf(`linux-${paths.arch}/`, 'helm'));
  for (const name of ['-apiserver', '-controller-manager', '-scheduler', '-proxy', 'let', 'ctl'])
    withChecksum(paths.kubernetes(`kube${name}`), contentOf(`kube${name}`));
  return pages;
}

export async function servePages(pages: Map<string, Page>) {
  const requests: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    requests.push(url);
    const page = pages.get(url);
    if (typeof page === 'function') page(response);
    else if (page === undefined) response.writeHead(404).end('<html>Not found</html>');
    else response.end(page);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, pages, requests, server, stop: () => server.close().closeAllConnections() };
}
