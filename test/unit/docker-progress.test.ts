import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { followProgress } from '../../src/sandbox/engines/docker/images.ts';

test('a pull is read without the fields that Docker has deprecated', async () => {
  const events = [
    { status: 'Pulling fs layer', id: 'a1', progressDetail: {} },
    { status: 'Downloading', id: 'a1', progressDetail: { current: 1, total: 9 } },
    { errorDetail: { message: 'no space left on device' } },
  ];
  const lines: string[] = [];
  const following = followProgress(Readable.from(events.map((event) => `${JSON.stringify(event)}\n`)), {
    cacheDirectory: '',
    progress: (line) => lines.push(line),
    signal: new AbortController().signal,
  });
  await expect(following).rejects.toThrow('no space left on device');
  expect(lines).toEqual(['a1: Pulling fs layer']);
});
