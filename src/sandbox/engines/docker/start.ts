import { type Duplex, PassThrough, type Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type Docker from 'dockerode';
import * as z from 'zod/mini';
import { keepTail } from '../../../streams/text-tail.ts';
import { messageOf, UserError } from '../../../text/user-error.ts';
import type { RunningSandbox, SandboxSpec } from '../../engine.ts';
import type { ContainerPlan } from '../container.ts';
import { createOptions } from './create-options.ts';

const statusSchema = z.object({ StatusCode: z.number() });

export async function startContainer(docker: Docker, spec: SandboxSpec, plan: ContainerPlan): Promise<RunningSandbox> {
  const container = await docker.createContainer(createOptions(spec, plan)).catch(refusal);
  // It fails only when the container is already on its way out, or the daemon is gone.
  const remove = (): Promise<void> =>
    container.remove({ force: true, v: true, abortSignal: AbortSignal.timeout(10_000) }).catch(() => {});
  let socket: Duplex | undefined;
  try {
    const attaching = container.attach({ hijack: true, stream: true, stdin: true, stdout: true, stderr: true });
    const [attached, waiting] = await Promise.all([attaching, beginWait(docker, container)]);
    socket = attached as Duplex;
    const sandbox = watch(docker, socket, waiting, remove);
    await container.start();
    return { ...sandbox, notices: plan.notices };
  } catch (error) {
    socket?.destroy();
    await remove();
    return refusal(error);
  }
}

function watch(
  docker: Docker,
  socket: Duplex,
  waiting: Readable,
  remove: () => Promise<void>,
): Omit<RunningSandbox, 'notices'> {
  const [stdout, errors] = [new PassThrough(), new PassThrough()];
  const stderr = keepTail(errors);
  docker.modem.demuxStream(socket, stdout, errors);
  // demuxStream ignores back pressure, so a flood of output would pile up in memory.
  const holdBack = (): unknown => stdout.writableNeedDrain && socket.pause();
  socket.on('data', holdBack).on('error', () => {});
  stdout.on('drain', () => socket.resume());
  const drained = new Promise((resolve) => socket.once('close', resolve)).then(() => stdout.end());

  const status = json(waiting).then(
    (answer) => statusSchema.safeParse(answer).data?.StatusCode,
    () => void socket.destroy(),
  );
  const exited = status.then(async (code) => {
    socket.off('data', holdBack).resume();
    await drained;
    return { code, stderr: stderr() };
  });

  async function kill(): Promise<void> {
    // A daemon that hangs must not hold up a deadline. It sees stdin closed when it recovers.
    const patience = setTimeout(() => waiting.destroy(), 10_000);
    void remove();
    await exited;
    clearTimeout(patience);
  }
  return { stdin: socket, stdout, exited, kill };
}

/**
 * Waits for the removal, as `docker run --rm` does, so that nothing is listed once a task has ended.
 * `container.wait()` does not tell when the daemon has begun to watch, and a quick container could be gone by then.
 */
function beginWait(docker: Docker, container: Docker.Container): Promise<Readable> {
  const path = `/containers/${container.id}/wait?condition=removed&`;
  return new Promise((resolve, reject) => {
    docker.modem.dial({ path, method: 'POST', isStream: true, statusCodes: { 200: true } }, (error, response) =>
      error ? reject(error) : resolve(response as Readable),
    );
  });
}

function refusal(error: unknown): never {
  throw new UserError(
    `Docker could not start the sandbox: ${messageOf(error)
      .replace(/^\(HTTP code .*? - /, '')
      .trim()}`,
  );
}
