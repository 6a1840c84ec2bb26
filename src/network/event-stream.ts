import { EventStreamCodec } from '@smithy/eventstream-codec';
import * as z from 'zod/mini';
import { parseJson } from '../text/json.ts';

/** AWS allows a frame 24 MiB of payload. */
const frameLimit = 25 << 20;
const payloadSchema = z.catch(z.partial(z.object({ bytes: z.string(), message: z.string() })), {});
const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

/** Bedrock wraps each event in a binary frame. Returns, for each chunk, the server-sent events that it completes. */
export function eventStreamReader(): (chunk: Buffer) => Buffer {
  let pending = Buffer.alloc(0);
  return (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    let events = '';
    while (pending.length >= 4) {
      const length = pending.readUInt32BE();
      if (length > frameLimit) throw new Error('the reply is not an event stream');
      if (pending.length < length) break;
      events += `data: ${JSON.stringify(eventIn(pending.subarray(0, length)))}\n\n`;
      pending = pending.subarray(length);
    }
    return Buffer.from(events);
  };
}

function eventIn(frame: Buffer): unknown {
  const { headers, body } = codec.decode(frame);
  const { bytes = '', message } = payloadSchema.parse(parseJson(Buffer.from(body).toString()));
  if (headers[':message-type']?.value === 'event') return parseJson(Buffer.from(bytes, 'base64').toString()) ?? {};
  const type = (headers[':exception-type'] ?? headers[':error-code'])?.value;
  return { type: 'error', error: { type, message: message ?? headers[':error-message']?.value } };
}
