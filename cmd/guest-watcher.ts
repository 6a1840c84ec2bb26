// A thread of the guest, since waiting for an intercepted system call blocks.
import { existsSync } from 'node:fs';
import { answerCall, nextCall } from '../src/guest/outward/seccomp.ts';

declare function postMessage(message: unknown): void;

const listener = Number(process.argv.at(-1));
for (;;) {
  const call = nextCall(listener);
  if (!call) continue;
  // The guest's main thread cannot answer a call that it is waiting in.
  if (existsSync(`/proc/self/task/${call.thread}`)) answerCall(listener, call, 'proceed');
  else postMessage(call);
}
