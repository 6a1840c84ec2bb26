import { basename } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../schema/awake-timer.ts';
import type { Hello, Preparation, Service } from '../schema/channel.ts';
import { ownNetwork } from '../schema/own-network.ts';
import { guestCommand } from '../schema/sandbox-paths.ts';
import { UserError } from '../schema/user-error.ts';
import type { Channel } from './channel.ts';
import type { Engine, RunningSandbox, SandboxExit, SandboxSpec } from './engine.ts';
import { arrangeMounts, type Covers } from './mounts.ts';
import { refuseDetours } from './other-names.ts';
import { createScratch, removeScratch } from './scratch.ts';
import type { ServiceSockets } from './service-sockets.ts';

export interface SandboxRequest extends Omit<SandboxSpec, 'name' | 'command' | 'scratchDirectory' | 'isIsolated'> {
  /** The task's folder. */
  owner: string;
  covers?: Partial<Covers>;
  /** With this the sandbox has no network but what it reaches through it. */
  proxy?: ((connection: Duplex) => void) | undefined;
  /** Called while the guest starts, which is the time to load and prepare what comes next. */
  whileStarting?(): Promise<Preparation>;
}

/** A sandbox whose guest has answered. */
export interface Sandbox extends Hello, Pick<RunningSandbox, 'notices' | 'exited'> {
  channel: Channel;
  /** Hands over each connection that something in the sandbox makes to the service's port. */
  accept(service: Service, onConnection: (connection: Duplex) => void): Promise<void>;
  /** Settles when nothing of it is left. */
  stop(): Promise<void>;
}

const helloPatienceMs = 120_000;

export async function openSandbox(engine: Engine, request: SandboxRequest, signal: AbortSignal): Promise<Sandbox> {
  signal.throwIfAborted();
  const scratch = createScratch(request.owner);
  let running: RunningSandbox | undefined;
  let sockets: ServiceSockets | undefined;
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    sockets?.close();
    stopped ??= end(running).finally(() => removeScratch(scratch.directory));
    return stopped;
  };
  const abort = (): void => void (running && stop());
  signal.addEventListener('abort', abort);
  // After the engine has been asked, and before it has answered.
  const loading = sleep(1).then(() => Promise.all([import('./channel.ts'), request.whileStarting?.()]));
  loading.catch(() => undefined);
  try {
    const { proxy } = request;
    if (proxy) sockets = (await import('./service-sockets.ts')).serviceSockets(scratch.directory);
    const arranged = arrangeMounts(request.mounts, request.covers ?? {}, scratch);
    running = await engine.start({
      ...request,
      isIsolated: proxy !== undefined,
      name: basename(scratch.directory),
      command: [...guestCommand, '--serve'],
      mounts: [...arranged, ...(sockets ? [sockets.mount] : [])],
      scratchDirectory: scratch.forEngine,
    });
    signal.throwIfAborted();
    const { exited, notices } = running;
    const [{ Channel }, preparation] = await loading;
    const channel = new Channel(running);
    void exited.then(() => channel.close());
    const isOnOurNetwork = engine.sharesNetwork && request.engineArguments.length === 0;
    const services: Service[] = proxy ? ['supervisor', 'proxy'] : isOnOurNetwork ? [] : ['supervisor'];
    const accept: Sandbox['accept'] = async (service, onConnection) => {
      channel.accept(service, onConnection);
      await sockets?.listen(service, onConnection);
    };
    if (proxy) await accept('proxy', proxy);
    const hello = await within(helloPatienceMs, channel.hello({ ...preparation, services })).catch(() => undefined);
    signal.throwIfAborted();
    if (hello && 'error' in hello)
      throw new UserError(`The sandbox's folders cannot be set up: ${hello.error}. Check their room and permissions.`);
    if (hello && proxy) refuseOpenNetwork(hello);
    if (hello) await refuseDetours(channel, request.mounts, arranged);
    if (hello && proxy) Object.assign(hello.environment, await (await import('./site-trust.ts')).shareIfNamed(channel));
    if (hello) return { ...hello, channel, notices, exited, accept, stop };
    await stop();
    throw startFailure(engine, request, await within(1_000, exited));
  } catch (error) {
    await stop();
    if (!signal.aborted) await engine.diagnose?.();
    throw error;
  } finally {
    signal.removeEventListener('abort', abort);
  }
}

/** The guest ends the sandbox when its input closes. An engine that hangs must not keep the records from being written. */
async function end(running: RunningSandbox | undefined): Promise<void> {
  if (!running) return;
  running.stdin.end();
  if (!(await within(1_000, running.exited))) await within(1_500, running.kill()).catch(() => undefined);
}

/** Nothing but the guest has run yet, so its word holds. */
function refuseOpenNetwork({ network }: Hello): void {
  const isOurs = process.platform === 'linux' && network?.namespace === ownNetwork().namespace;
  if (!network || network.hasRoutes || isOurs) {
    throw new UserError(
      'The task is isolated, but its sandbox was given a network. Leave out any --engine-arg that adds one.',
    );
  }
}

function startFailure(engine: Engine, { image }: SandboxRequest, exit: SandboxExit | undefined): UserError {
  const words = exit?.stderr.trim().slice(-1_000) || 'It gave no reason.';
  const cure =
    image.platform.libc === 'musl'
      ? 'A musl image needs the package libstdc++.'
      : 'Check the image and any --engine-arg.';
  return new UserError(`The sandbox did not start on ${engine.description}:\n${words}\n${cure}`);
}
