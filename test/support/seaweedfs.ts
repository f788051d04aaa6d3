import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { findTool } from '../../src/sandbox/host/binaries.js';
import { startChild } from '../../src/sandbox/host/child.js';
import { loopback, type Ports } from '../../src/sandbox/host/ports.js';
import { flagsOf } from '../../src/sandbox/servers/server.js';

/** The real SeaweedFS on loopback, with one bucket and one account whose signatures it checks. */
export async function startSeaweedFs(dir: string, ports: Ports) {
  const credentials = { accessKeyId: 'pawl', secretAccessKey: 'ratchet-and-pawl' };
  const account = { accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey };
  const identities = [{ name: 'pawl', credentials: [account], actions: ['Admin', 'Read', 'List', 'Write'] }];
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, 's3.json'), JSON.stringify({ identities }));
  const listening = {};
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const flag of ['port', 'port.grpc']) listening[`${part}.${flag}`] = await ports.any();
  const flags = {
    ...{ dir, ip: loopback, 'ip.bind': loopback, ...listening, 'master.telemetry': false },
    ...{ s3: true, 's3.config': join(dir, 's3.json'), 's3.port.iceberg': 0, 'master.peers': 'none' },
    ...{ 'master.volumeSizeLimitMB': 1024, 'volume.max': 32 },
    ...{ 's3.localSocket': join(dir, 's3.sock'), 'filer.localSocket': join(dir, 'filer.sock') },
  };
  const server = startChild({
    ...{ command: await findTool('weed'), args: ['server', ...flagsOf(flags)] },
    ...{ cwd: dir, env: { HOME: dir, TMPDIR: dir }, logFile: join(dir, 'weed.log') },
  });
  const store = { endpoint: `http://${loopback}:${listening['s3.port']}`, region: 'local', credentials };
  const client = new S3Client({ ...store, forcePathStyle: true, defaultsMode: 'standard', maxAttempts: 1 });
  const Bucket = 'backups';
  await server.waitUntil(async () => {
    await client.send(new CreateBucketCommand({ Bucket })).catch(() => {});
    return !!(await client.send(new PutObjectCommand({ Bucket, Key: 'ready', Body: 'yes' })));
  });
  client.destroy();
  return { ...store, bucket: Bucket, stop: () => server.stop('SIGKILL') };
}
