import { existsSync } from 'node:fs';
import { UserError } from '../../../text/user-error.ts';
import type { Engine } from '../../engine.ts';
import { inspectImage } from '../../images/inspect-image.ts';
import { obtainImage } from '../../images/obtain-image.ts';
import { type Client, planContainer, runContainer } from '../container.ts';
import { DockerApi } from './api.ts';
import { describeDaemon } from './daemon.ts';
import { type Endpoint, findEndpoint } from './endpoint.ts';
import { dockerImages } from './images.ts';
import { startContainer } from './start.ts';

export async function connect(signal: AbortSignal): Promise<Engine> {
  const endpoint = findEndpoint();
  if ('socketPath' in endpoint && !existsSync(endpoint.socketPath)) {
    throw new UserError(`there is no daemon at ${endpoint.address}. Install Docker, or start it.`);
  }
  const docker = new DockerApi(endpoint);
  const host = await describeDaemon(endpoint, docker.call('GET', '/info', { signal }));
  const start: Engine['start'] = async (spec) => {
    const plan = planContainer(spec, host);
    if (spec.engineArguments.length === 0) return startContainer(docker, spec, plan);
    // Only the `docker` command knows what its arguments mean.
    return runContainer(spec, plan, client(endpoint, spec.scratchDirectory));
  };
  return {
    name: 'docker',
    description: host.description,
    start,
    async prepareImage(request, context) {
      const { name, reference } = await obtainImage(dockerImages(docker, context), request, context);
      return inspectImage({ name, reference, id: reference.replace('sha256:', '').slice(0, 12) }, start, context);
    },
  };
}

function client(endpoint: Endpoint, emptyFolder: string): Client {
  return {
    program: 'docker',
    environment: { ...process.env, DOCKER_HOST: endpoint.address, DOCKER_CONTEXT: undefined },
    // The user's own config.json would put its proxies into the container.
    globalOptions: ['--config', emptyFolder],
    runOptions: [],
    removeOptions: [],
  };
}
