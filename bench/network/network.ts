import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { run } from '../../test/support/scripted-model.ts';
import type { BenchOptions } from '../benchmark.ts';
import { interleave, median } from '../interleave.ts';
import { installPeer } from '../peer.ts';
import type { Row, Table } from '../table.ts';
import { type BenchUser, withUser } from '../user.ts';

/** Runs a shell script in the user's home, or in a sandbox that shows it, and returns its output. */
type Place = (user: BenchUser, script: string, allowed: string) => Promise<string>;

const peer = join(import.meta.dirname, 'peer');
const gibibyte = 2 ** 30;
const requestCount = 200;

const inCodeflower: Place = async (user, script, allowed) => {
  user.model.steps.push(run(`(${script}) > /data/output/out/seen && codeflower done 'It ran.'`));
  await user.codeflower('task', '--skip-report', '--allow', allowed, '-o', 'out', 'Run one shell command.');
  return readFileSync(join(user.home, 'out', 'seen'), 'utf8');
};

const inSandboxRuntime: Place = (user, script, allowed) => {
  const network = { allowedDomains: [allowed], deniedDomains: [] };
  const filesystem = { denyRead: [], allowWrite: [], denyWrite: [] };
  writeFileSync(join(user.home, '.srt-settings.json'), JSON.stringify({ network, filesystem }));
  return user.run(process.execPath, [join(peer, 'node_modules', '.bin', 'srt'), '-c', script]);
};

const onHost: Place = (user, script) => user.run('sh', ['-c', script]);

/** What isolation costs a download, and the gateway a model request. */
export async function* networkBenchmark({ repeats }: BenchOptions): AsyncIterable<Table> {
  await installPeer(peer);
  const block = Buffer.alloc(1 << 20, 'x');
  const server = createServer((_, response) => {
    response.writeHead(200, { 'content-length': gibibyte });
    Readable.from(Array.from({ length: gibibyte / block.length }, () => block)).pipe(response);
  });
  await once(server.listen(0, '127.0.0.2'), 'listening');
  const host = `127.0.0.2:${(server.address() as AddressInfo).port}`;
  const medians = async (places: Place[], measure: (place: Place) => Promise<number>): Promise<Row['values']> => {
    const samples = await interleave(places, repeats, async (place) => ({ place, value: await measure(place) }));
    return places.map((place) => median(samples.flatMap((sample) => (sample.place === place ? sample.value : []))));
  };
  const downloadRow = async (measure: string, flags: string): Promise<Row> => ({
    measure,
    unit: 's',
    values: await medians([inCodeflower, inSandboxRuntime, onHost], (place) => download(place, host, flags)),
    target: { ratioAtMost: 0.666 },
  });
  try {
    yield {
      title: '1 GiB download',
      columns: ['codeflower', 'sandbox-runtime', 'no sandbox'],
      rows: [await downloadRow('tunnel, as for HTTPS', '--proxytunnel'), await downloadRow('plain HTTP', '')],
    };
    const values = await medians([inCodeflower, onHost], (place) => askModel(place, host));
    yield {
      title: 'model request',
      columns: ['isolated', 'no sandbox'],
      rows: [{ measure: '100 kB', unit: 'ms', values }],
    };
  } finally {
    server.close();
  }
}

async function download(place: Place, host: string, flags: string): Promise<number> {
  const script = `curl -sf --noproxy '' ${flags} -o /dev/null -w '%{size_download} %{time_total}' http://${host}/`;
  const [bytes, seconds = Number.NaN] = (await withUser((user) => place(user, script, host))).split(' ').map(Number);
  assert.equal(bytes, gibibyte, 'the download was cut short');
  return seconds;
}

async function askModel(place: Place, allowed: string): Promise<number> {
  const message = JSON.stringify({ role: 'user', content: [{ type: 'text', text: 'word '.repeat(190) }] });
  const body = `printf '{"model":"m","stream":true,"messages":['; for i in $(seq 99); do printf '%s,' '${message}'; done; printf '%s]}' '${message}'`;
  return withUser(async (user) => {
    const url = `\${ANTHROPIC_BASE_URL:-${user.model.url}}/v1/messages?[1-${requestCount}]`;
    const flags = `-H "x-api-key: $ANTHROPIC_API_KEY" -d @- -o /dev/null -w '%{time_total}\\n'`;
    const times = await place(user, `{ ${body}; } | curl -sf ${flags} "${url}"`, allowed);
    const arrived = user.model.sideRequests.filter(({ body }) => body.model === 'm').length;
    assert.equal(arrived, requestCount, 'not every request reached the model');
    return 1000 * (median(times.trim().split('\n').map(Number)) ?? Number.NaN);
  });
}
