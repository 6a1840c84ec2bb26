import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';

const headerBytes = 4;

/**
 * Carries a TCP connection over a stream between the guest and the host, where the other end does the same. Each direction ends
 * by itself, as ssh and netcat expect. The carrier cannot tell a reset from a close, and half a download must not pass for a
 * whole one. So each piece follows its length, and a length of 0 is the orderly end.
 */
export function joinStreams(socket: Socket, carrier: Duplex): void {
  let isWhole = false;
  const read = pieceReader((piece) => {
    isWhole = piece.length === 0;
    if (isWhole) socket.end();
    else if (!socket.write(piece)) carrier.pause();
  });
  const onCarrierGone = (): void => {
    if (socket.destroyed) return;
    if (!isWhole) socket.write('', () => socket.destroyed || socket.resetAndDestroy());
    else if (carrier.destroyed) socket.end(() => socket.destroy());
  };
  carrier.on('error', () => undefined).on('data', read);
  carrier.on('end', onCarrierGone).on('close', onCarrierGone);
  carrier.on('drain', () => socket.resume());
  socket.on('error', () => undefined).on('data', (chunk: Buffer) => carrier.write(withLength(chunk)) || socket.pause());
  socket.on('end', () => carrier.end(withLength(Buffer.alloc(0))));
  // What it sent before it closed may still be on its way.
  socket.on('close', () => carrier.end(() => carrier.destroy()));
  socket.on('drain', () => carrier.resume());
  if (socket.destroyed) carrier.destroy();
  if (carrier.destroyed) onCarrierGone();
  for (const stream of [socket, carrier]) stream.resume();
}

function withLength(piece: Buffer): Buffer {
  const header = Buffer.alloc(headerBytes);
  header.writeUInt32BE(piece.length);
  return Buffer.concat([header, piece]);
}

/** Passes a piece on as it comes, without waiting for all of it. Only the end is passed on as an empty one. */
function pieceReader(take: (piece: Buffer) => void): (chunk: Buffer) => void {
  let header = Buffer.alloc(0);
  let left = 0;
  return (chunk) => {
    for (let rest = chunk; rest.length > 0; ) {
      const part = rest.subarray(0, left || headerBytes - header.length);
      rest = rest.subarray(part.length);
      if (left > 0) {
        left -= part.length;
        take(part);
        continue;
      }
      header = Buffer.concat([header, part]);
      if (header.length < headerBytes) continue;
      left = header.readUInt32BE();
      header = Buffer.alloc(0);
      if (left === 0) take(header);
    }
  };
}
