import { once } from 'node:events';
import { createServer } from 'node:http2';
import { Duplex, PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { Channel } from '../../src/sandbox/channel.ts';

test("a hello that comes in one chunk with the guest's first frame is read, and the frame is not lost", async () => {
  const [stdin, stdout, frames] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const requests = new PassThrough();
  createServer((_, response) => response.end('["file"]')).emit(
    'connection',
    Duplex.from({ readable: requests, writable: frames }),
  );
  await once(frames, 'readable');
  const hello = { ports: {}, environment: { NAME: 'é' } };
  stdout.write(Buffer.concat([Buffer.from(`${JSON.stringify(hello)}\n`), frames.read()]));
  frames.pipe(stdout);
  stdin.once('data', () => stdin.pipe(requests));

  const channel = new Channel({ stdin, stdout });
  expect(await channel.hello({ services: [] })).toEqual(hello);
  expect(await channel.list('/')).toEqual(['file']);
  channel.close();
});
