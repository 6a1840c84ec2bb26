// Plain JavaScript, so that no compiler is timed along with sandcastle.
import { claudeCode, run } from '@ai-hero/sandcastle';

const { engine, image, agentDirectory, env, prompt, rounds } = JSON.parse(process.argv[2]);
const agentAt = (sandboxPath) => [{ hostPath: agentDirectory, sandboxPath, readonly: true }];

const sandboxes = {
  async docker() {
    const { docker } = await import('@ai-hero/sandcastle/sandboxes/docker');
    // Only the host's network reaches a model on loopback.
    return docker({ imageName: image, network: 'host', env, mounts: agentAt('/kit') });
  },
  async bubblewrap() {
    const { bwrap } = await import('@ai-hero/sandcastle/sandboxes/bwrap');
    return bwrap({ env, mounts: agentAt(agentDirectory) });
  },
};

await run({ agent: claudeCode('default'), sandbox: await sandboxes[engine](), prompt, maxIterations: rounds });
