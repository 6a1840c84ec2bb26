import { once } from 'node:events';
import { codeOf, messageOf } from '../../text/user-error.ts';
import type { RendererMessage, RenderJob } from '../renderer.ts';
import { writeBody } from './write-body.ts';

/** The other end of renderer.ts. */
export function serveRenderJob(): void {
  const send = (message: RendererMessage): void => void process.send?.(message);
  process.on('disconnect', () => process.exit());
  process.once('message', (job: RenderJob) => {
    writeBody(job, async (needs) => {
      send({ needs });
      return (await once(process, 'message'))[0];
    }).then(
      (body) => send({ body }),
      (error: unknown) => send({ error: { message: messageOf(error), code: codeOf(error) } }),
    );
  });
}
