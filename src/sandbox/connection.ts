import { Duplex, type Readable, type Writable } from 'node:stream';

/**
 * A sandbox's input and output as one stream that never fails or ends by itself.
 * Node's HTTP/2 client hits an internal assertion when a stream that is not a socket dies during a write.
 */
export function connectionOver(stdin: Writable, stdout: Readable): Duplex {
  const connection = new Duplex({
    read: () => stdout.resume(),
    writev(chunks, done) {
      if (stdin.writable) stdin.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), () => done());
      else done();
    },
  });
  stdout.on('data', (chunk: Buffer) => connection.destroyed || connection.push(chunk) || stdout.pause());
  // The engine sees the sandbox's end only once its output is drained.
  return connection.on('close', () => stdout.resume());
}
