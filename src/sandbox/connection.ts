import { type ClientHttp2Session, connect } from 'node:http2';
import { Duplex, type Readable, type Writable } from 'node:stream';

/** HTTP/2 over a sandbox's input and output. A broken session shows as failed calls, and as the sandbox's exit. */
export function sessionOver(stdin: Writable, stdout: Readable): ClientHttp2Session {
  const session = connect('http://guest', {
    createConnection: () => connectionOver(stdin, stdout),
    settings: { initialWindowSize: 1 << 20, maxFrameSize: 1 << 18, enablePush: false },
    maxSessionMemory: 256,
  });
  stdout.on('end', () => session.destroy());
  return session.on('error', () => undefined).on('connect', () => session.setLocalWindowSize(4 << 20));
}

/** Node frees a batch of writes before it is sent if its last one is empty, as an HTTP reply's is. So each batch is joined. */
export function joiningWrites(stream: Duplex): Duplex {
  stream._writev = (chunks, done) => {
    const parts = chunks.map(({ chunk, encoding }) => (Buffer.isBuffer(chunk) ? chunk : Buffer.from(chunk, encoding)));
    stream._write(Buffer.concat(parts), 'buffer' as BufferEncoding, done);
  };
  return stream;
}

/** It never fails or ends by itself: Node hits an internal assertion when a stream that is no socket dies in a write. */
function connectionOver(stdin: Writable, stdout: Readable): Duplex {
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
