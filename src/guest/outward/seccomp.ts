import { closeSync, existsSync, readFileSync } from 'node:fs';
import { addressOf, libcFunctions } from '../bun-only.ts';

/*
 * Linux can suspend a system call and let another process answer it: see seccomp_unotify(2).
 * This only makes other machines reachable. What keeps the host out of reach is the sandbox's own network namespace.
 */
const libc = libcFunctions({
  syscall: ['i64', 'i64', 'i64', 'ptr'],
  prctl: ['i32', 'u64', 'u64', 'u64', 'u64'],
  ioctl: ['i32', 'u64', 'ptr'],
  capset: ['ptr', 'ptr'],
});

const numbers =
  process.arch === 'arm64'
    ? { architecture: 0xc00000b7, connect: 203, getpeername: 205, sendto: 206, prctl: 167, seccomp: 277 }
    : { architecture: 0xc000003e, connect: 42, getpeername: 52, sendto: 44, prctl: 157, seccomp: 317 };
const SYS_PIDFD_OPEN = 434;
const SYS_PIDFD_GETFD = 438;
const PR_SET_DUMPABLE = 4;
const PR_SET_NO_NEW_PRIVS = 38;
const LINUX_CAPABILITY_VERSION_3 = 0x20080522;
const SECCOMP_SET_MODE_FILTER = 1;
const SECCOMP_FILTER_FLAG_SPEC_ALLOW = 4;
const SECCOMP_FILTER_FLAG_NEW_LISTENER = 8;
const SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV = 32;
const SECCOMP_IOCTL_NOTIF_RECV = 0xc0502100;
const SECCOMP_IOCTL_NOTIF_SEND = 0xc0182101;
const SECCOMP_IOCTL_NOTIF_SET_FLAGS = 0x40082104;
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP = 1;

const interceptedNames = ['connect', 'getpeername', 'sendto'] as const;

/** A system call that waits for its answer. */
export interface InterceptedCall {
  id: bigint;
  thread: number;
  name: (typeof interceptedNames)[number];
  socket: number;
  /** In the caller's memory. */
  addressAt: number;
  /** The address's length, or for getpeername where that is. */
  length: number;
}

/** An error number, 0 for success, or leave to the kernel to carry the call out. */
export type Answer = number | 'proceed';

/** Intercepts the calls of this thread and of all that it starts. Returns the descriptor that tells of them, or why it cannot. */
export function interceptCalls(): number | string {
  dropCapabilities();
  const yama = '/proc/sys/kernel/yama/ptrace_scope';
  if (existsSync(yama) && Number(readFileSync(yama, 'utf8')) > 1) return 'kernel.yama.ptrace_scope is above 1';
  const trial = borrowDescriptor(process.pid, 0);
  if (trial === undefined) return 'Linux is older than 5.6, or forbids pidfd_getfd';
  closeSync(trial);

  const instructions = filter();
  const program = new Uint8Array(new BigUint64Array([BigInt(instructions.length / 8), addressOf(instructions)]).buffer);
  libc().prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  // Without SPEC_ALLOW, kernels before 5.16 slow down all that runs under a filter.
  const flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  // From Linux 5.19 on, a signal need not interrupt a call that is being answered.
  for (const more of [SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0]) {
    const listener = libc().syscall(numbers.seccomp, SECCOMP_SET_MODE_FILTER, flags | more, program);
    if (listener < 0) continue;
    // Until the watcher has taken a call, a signal still interrupts it. From Linux 6.6 on, this wakes the watcher at once.
    libc().ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return listener;
  }
  return 'seccomp notifications are forbidden here, or are in use already';
}

/** Blocks until there is a call. Undefined if its caller gave up meanwhile. */
export function nextCall(listener: number): InterceptedCall | undefined {
  const notification = Buffer.alloc(80);
  if (libc().ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, notification) < 0) return undefined;
  const name = interceptedNames.find((each) => numbers[each] === notification.readInt32LE(16)) ?? 'connect';
  const argument = (index: number): number => Number(notification.readBigUInt64LE(32 + 8 * index));
  const addressIndex = name === 'sendto' ? 4 : 1;
  return {
    id: notification.readBigUInt64LE(0),
    thread: notification.readUInt32LE(8),
    name,
    socket: notification.readInt32LE(32),
    addressAt: argument(addressIndex),
    length: argument(addressIndex + 1),
  };
}

export function answerCall(listener: number, { id }: InterceptedCall, answer: Answer): void {
  const response = Buffer.alloc(24);
  response.writeBigUInt64LE(id);
  if (answer === 'proceed') response.writeUInt32LE(1, 20);
  else response.writeInt32LE(-answer, 16);
  libc().ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, response);
}

/** A descriptor of our own for another process's open file. */
export function borrowDescriptor(pid: number, descriptor: number): number | undefined {
  const owner = libc().syscall(SYS_PIDFD_OPEN, pid, 0, null);
  if (owner < 0) return undefined;
  const copy = libc().syscall(SYS_PIDFD_GETFD, owner, descriptor, null);
  closeSync(owner);
  return copy < 0 ? undefined : copy;
}

/** A container is given CAP_SYS_PTRACE only because Docker's own filter ties pidfd_getfd to it. No process may keep it. */
function dropCapabilities(): void {
  if (libc().capset(new Int32Array([LINUX_CAPABILITY_VERSION_3, 0]), new Int32Array(6)) < 0)
    throw new Error('the guest cannot drop its capabilities');
}

/** Classic BPF. A jump counts the instructions that it skips. */
function filter(): Buffer {
  const load = (offset: number): number[] => [0x20, offset];
  const ifEqual = (value: number, then: number, otherwise: number): number[] => [
    0x15 | (then << 16) | (otherwise << 24),
    value,
  ];
  const give = (verdict: number): number[] => [0x06, verdict];
  const [number, architecture, firstArgument, sixthArgument] = [0, 4, 16, 56];
  const ipv4AddressLength = 16;
  const [allow, succeedUndone, intercept] = [0x7fff0000, 0x00050000, 0x7fc00000];
  const instructions = [
    load(architecture),
    ifEqual(numbers.architecture, 0, 9),
    load(number),
    ifEqual(numbers.connect, 9, 0),
    ifEqual(numbers.getpeername, 8, 0),
    ifEqual(numbers.sendto, 0, 2),
    load(sixthArgument),
    ifEqual(ipv4AddressLength, 5, 3),
    // A program that hid its memory from the guest could connect to nothing.
    ifEqual(numbers.prctl, 0, 2),
    load(firstArgument),
    ifEqual(PR_SET_DUMPABLE, 1, 0),
    give(allow),
    give(succeedUndone),
    give(intercept),
  ];
  return Buffer.from(new Uint32Array(instructions.flat()).buffer);
}
