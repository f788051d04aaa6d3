import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createSecureServer } from 'node:http2';
import { emptySnapshot } from '../../lib/etcd/database.js';
import { encode, framed } from '../../lib/etcd/protobuf.js';
import { memberNames } from '../../operations/shoot/rules/control-plane/etcd-members.js';
import type { RunningPod } from '../kubelet/types.js';
import { valueOf } from './pod-setup.js';

const threeMembers = Buffer.concat(
  memberNames.map((name) => encode({ 2: encode({ 2: Buffer.from(name) }) })),
);

/** A make-believe etcd of three members. Its snapshots are empty, as is its answer to every other call. */
export async function servePretendEtcd(args: string[]): Promise<RunningPod> {
  const [cert, key, ca] = await Promise.all(
    ['cert-file', 'key-file', 'trusted-ca-file'].map((flag) => readFile(valueOf(args, flag) ?? '')),
  );
  const server = createSecureServer({ cert, key, ca, requestCert: true }, (request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'application/grpc' }).addTrailers({ 'grpc-status': '0' });
    if (request.url.endsWith('/MemberList')) return void response.end(framed(threeMembers));
    response.end(framed(encode(request.url.endsWith('/Snapshot') ? { 3: emptySnapshot() } : {})));
  });
  const { hostname, port } = new URL(valueOf(args, 'listen-client-urls') ?? '');
  await once(server.listen(Number(port), hostname), 'listening');
  return { stop: () => void server.close() };
}
