import { closeSync, fstatSync, openSync, readFileSync, readSync, writeSync } from 'node:fs';
import { SocketAddress } from 'node:net';
import { libcFunctions } from '../bun-only.ts';
import type { Destination } from '../protocol/outward.ts';
import { borrowDescriptor, type InterceptedCall } from './seccomp.ts';

const libc = libcFunctions({
  connect: ['i32', 'ptr', 'u32'],
  shutdown: ['i32', 'i32'],
  fcntl: ['i32', 'i32', 'i32'],
  getsockname: ['i32', 'ptr', 'ptr'],
  getpeername: ['i32', 'ptr', 'ptr'],
  getsockopt: ['i32', 'i32', 'i32', 'ptr', 'ptr'],
  setsockopt: ['i32', 'i32', 'i32', 'ptr', 'u32'],
});

const AF_INET = 2;
const AF_INET6 = 10;
const addressLengths: Record<number, number> = { [AF_INET]: 16, [AF_INET6]: 28 };
const IPPROTO_IP = 0;
const IP_MINTTL = 21;
const IPPROTO_IPV6 = 41;
const IPV6_V6ONLY = 26;
const IPPROTO_TCP = 6;
const TCP_INFO = 11;
const TCP_CLOSE = 7;
const F_GETFL = 3;
const F_SETFL = 4;
const O_NONBLOCK = 0o4000;
const SHUT_RDWR = 2;

/** The IP address that an intercepted connect or sendto names, as the caller wrote it and as we read it. */
export function destinationOf({
  thread,
  addressAt,
  length,
}: InterceptedCall): (Destination & { raw: Buffer }) | undefined {
  const given = Buffer.alloc(28);
  withMemory(thread, (memory) => readSync(memory, given, 0, Math.min(length, given.length), addressAt));
  const size = addressLengths[given.readUInt16LE()];
  if (!size) return undefined;
  const raw = given.subarray(0, size);
  const port = raw.readUInt16BE(2);
  if (raw.readUInt16LE() === AF_INET) return { raw, port, address: raw.subarray(4, 8).join('.') };
  const spelledOut = raw.toString('hex', 8, 24).replace(/.{4}(?!$)/g, '$&:');
  const { address } = new SocketAddress({ address: spelledOut, family: 'ipv6' });
  return { raw, port, address: address.replace(/^::ffff:(?=\d+\.)/, '') };
}

/** Changes the port in the address that an intercepted call names. */
export function writePort({ thread, addressAt }: InterceptedCall, port: number): void {
  withMemory(thread, (memory) => writeSync(memory, Buffer.from([port >> 8, port & 0xff]), 0, 2, addressAt + 2));
}

/** Fills in the result of an intercepted getpeername. */
export function writePeer({ thread, addressAt, length: lengthAt }: InterceptedCall, raw: Buffer): void {
  withMemory(thread, (memory) => {
    const length = Buffer.alloc(4);
    readSync(memory, length, 0, 4, lengthAt);
    writeSync(memory, raw, 0, Math.min(length.readUInt32LE(), raw.length), addressAt);
    length.writeUInt32LE(raw.length);
    writeSync(memory, length, 0, 4, lengthAt);
  });
}

function withMemory(thread: number, use: (memory: number) => unknown): void {
  const memory = openSync(`/proc/${thread}/mem`, 'r+');
  try {
    use(memory);
  } finally {
    closeSync(memory);
  }
}

/** The caller's own socket, so that its options and its place in an event loop stay as the caller set them. */
export class BorrowedSocket {
  readonly #descriptor: number;

  constructor({ thread, socket }: InterceptedCall) {
    const pid = Number(/^Tgid:\s*(\d+)/m.exec(readFileSync(`/proc/${thread}/status`, 'utf8'))?.[1]);
    const descriptor = borrowDescriptor(pid, socket);
    if (descriptor === undefined) throw new Error('the caller has no such descriptor');
    this.#descriptor = descriptor;
  }

  get identity(): number {
    return fstatSync(this.#descriptor).ino;
  }

  get isBlocking(): boolean {
    return !(libc().fcntl(this.#descriptor, F_GETFL, 0) & O_NONBLOCK);
  }

  /** Undefined if it is not for TCP. */
  get tcpState(): 'idle' | 'in use' | undefined {
    const info = Buffer.alloc(1);
    if (libc().getsockopt(this.#descriptor, IPPROTO_TCP, TCP_INFO, info, new Int32Array([1])) < 0) return undefined;
    return info[0] === TCP_CLOSE ? 'idle' : 'in use';
  }

  get localPort(): number {
    return this.#address('getsockname').readUInt16BE(2);
  }

  get peerPort(): number {
    return this.#address('getpeername').readUInt16BE(2);
  }

  /** Begins a connection to an IPv4 address of the sandbox's loopback, without waiting for it. */
  connect({ address, port }: Destination): void {
    const family = this.#address('getsockname').readUInt16LE();
    const target = Buffer.alloc(28);
    target.writeUInt16LE(family);
    target.writeUInt16BE(port, 2);
    const bytes = address.split('.').map(Number);
    if (family === AF_INET) target.set(bytes, 4);
    else {
      target.set([0xff, 0xff, ...bytes], 18);
      this.#setOption(IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    const flags = libc().fcntl(this.#descriptor, F_GETFL, 0);
    libc().fcntl(this.#descriptor, F_SETFL, flags | O_NONBLOCK);
    libc().connect(this.#descriptor, target, target.length);
    libc().fcntl(this.#descriptor, F_SETFL, flags);
  }

  /** A deaf socket drops all that comes, so its connection stays in progress until TCP tries again and is heard. */
  setDeaf(isDeaf: boolean): void {
    this.#setOption(IPPROTO_IP, IP_MINTTL, isDeaf ? 255 : 0);
  }

  /** Makes a connection that is in progress fail. */
  abort(): void {
    libc().shutdown(this.#descriptor, SHUT_RDWR);
  }

  giveBack(): void {
    closeSync(this.#descriptor);
  }

  #setOption(level: number, name: number, value: number): void {
    libc().setsockopt(this.#descriptor, level, name, new Int32Array([value]), 4);
  }

  /** All zeros if it has none. */
  #address(call: 'getsockname' | 'getpeername'): Buffer {
    const address = Buffer.alloc(28);
    libc()[call](this.#descriptor, address, new Int32Array([address.length]));
    return address;
  }
}
