import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { within } from '../../streams/awake-timer.ts';
import { joinStreams } from '../../streams/join-streams.ts';
import { type Destination, isLoopback, isNameService, nameService } from '../protocol/outward.ts';
import { BorrowedSocket, destinationOf, writePeer, writePort } from './caller.ts';
import { dial, serveNames } from './dial.ts';
import { type Answer, answerCall, type InterceptedCall } from './seccomp.ts';

declare const Worker: new (
  file: string,
  options: { argv: string[]; smol: boolean },
) => { onmessage(event: { data: InterceptedCall }): void; onerror(): void };

const EINPROGRESS = 115;
/** How long a call waits for the host's answer. A slower connection goes on in the background, as the caller may have a time limit. */
const patienceMs = 250;
/** How long a redirection is kept. A caller that gave up never arrives at the relay. */
const arrivalMs = 130_000;

interface Redirection {
  /** What getpeername is to say. */
  peer: Buffer;
  outward?: Duplex;
  /** It carries DNS, which the host answers itself. */
  isForNames: boolean;
  hasArrived?: boolean;
}

/** By the port of the caller's socket. */
const redirections = new Map<number, Redirection>();
/** The connections being made, by socket. A call that a signal interrupts comes again, and must not make a second one. */
const beginning = new Map<number, Promise<Answer>>();

/** Turns each connection to another machine into one to a relay on our loopback, which the host carries on. */
export async function redirectCalls(listener: number, hostPorts: number[]): Promise<void> {
  const relay = createServer({ allowHalfOpen: true, pauseOnConnect: true, noDelay: true }, arrive);
  const [namesPort] = await Promise.all([serveNames(), once(relay.listen(0, '127.0.0.1'), 'listening')]);
  const relayAddress = relay.address() as AddressInfo;

  const connect = (call: InterceptedCall): Answer | Promise<Answer> => {
    const destination = destinationOf(call);
    if (!destination) return 'proceed';
    const isForNames = isNameService(destination);
    if (isLoopback(destination.address) && !isForNames && !hostPorts.includes(destination.port)) return 'proceed';
    const socket = new BorrowedSocket(call);
    const { identity, tcpState } = socket;
    const earlier = beginning.get(identity);
    if (tcpState === 'idle' && !earlier) {
      const answer = redirect(socket, destination, relayAddress).finally(() => beginning.delete(identity));
      beginning.set(identity, answer);
      return answer;
    }
    const isQuery = isForNames && tcpState === undefined;
    if (isQuery) socket.connect({ address: nameService.address, port: namesPort });
    socket.giveBack();
    return isQuery ? 0 : (earlier ?? 'proceed');
  };

  const getpeername = (call: InterceptedCall): Answer => {
    const socket = new BorrowedSocket(call);
    const redirection = socket.peerPort === relayAddress.port && redirections.get(socket.localPort);
    socket.giveBack();
    if (!redirection) return 'proceed';
    writePeer(call, redirection.peer);
    return 0;
  };

  // musl takes a reply only from the address in its own memory, so that is where the port is changed.
  const sendto = (call: InterceptedCall): Answer => {
    const destination = destinationOf(call);
    if (destination && isNameService(destination) && namesPort !== nameService.port) writePort(call, namesPort);
    return 'proceed';
  };

  const watcher = new Worker(`${sandboxPaths.guest}/watcher.cjs`, { argv: [String(listener)], smol: true });
  // Without it every connection would hang. A sandbox that ends is started again.
  watcher.onerror = () => process.exit(1);
  watcher.onmessage = async ({ data: call }) => {
    try {
      answerCall(listener, call, await { connect, getpeername, sendto }[call.name](call));
    } catch {
      // The caller has ended, or gave a bad argument, which the kernel will tell it.
      answerCall(listener, call, 'proceed');
    }
  };
}

/** Gives the socket back when the host has answered, which may be after the call has. */
async function redirect(
  socket: BorrowedSocket,
  destination: Destination & { raw: Buffer },
  relay: Destination,
): Promise<Answer> {
  const dialling = dial(destination);
  const early = await within(patienceMs, dialling);
  if (typeof early === 'number') {
    socket.giveBack();
    return early;
  }
  if (!early) socket.setDeaf(true);
  socket.connect(relay);
  const { localPort, isBlocking } = socket;
  const redirection: Redirection = { peer: destination.raw, isForNames: isNameService(destination) };
  redirections.set(localPort, redirection);
  void dialling.then((outward) => {
    if (typeof outward === 'number') socket.abort();
    else redirection.outward = outward;
    socket.setDeaf(false);
    socket.giveBack();
    setTimeout(() => redirection.hasArrived || forget(localPort, redirection)?.destroy(), arrivalMs);
  });
  // The kernel finds the connection begun, and waits for it whatever address the call names.
  return isBlocking ? 'proceed' : EINPROGRESS;
}

function arrive(socket: Socket): void {
  const port = socket.remotePort ?? 0;
  const redirection = redirections.get(port);
  if (!redirection?.outward || redirection.hasArrived) return void socket.destroy();
  redirection.hasArrived = true;
  if (redirection.isForNames) pipeline(socket, redirection.outward, socket, () => undefined);
  else joinStreams(socket, redirection.outward);
  // The caller may still ask for its peer while it reads the last of the data.
  socket.on('close', () => setTimeout(() => forget(port, redirection), arrivalMs));
}

/** The port may be another connection's by now. */
function forget(port: number, redirection: Redirection): Duplex | undefined {
  if (redirections.get(port) === redirection) redirections.delete(port);
  return redirection.outward;
}
