// Many rows from one process, which loads sandcastle only once.
import { resolve } from 'node:path';
import { claudeCode, run } from '@ai-hero/sandcastle';
import { bwrap } from '@ai-hero/sandcastle/sandboxes/bwrap';

const [job, jobs, ...folders] = process.argv.slice(2);
const { agentDirectory, env, prompt } = JSON.parse(job);
const mounts = [{ hostPath: agentDirectory, sandboxPath: agentDirectory, readonly: true }];
const queue = folders.values();

async function work() {
  for (const folder of queue)
    await run({ agent: claudeCode('default'), sandbox: bwrap({ env, mounts }), prompt, cwd: resolve(folder) });
}

await Promise.all(Array.from({ length: Number(jobs) }, work));
