import type { Allocation } from './allocation.ts';
import { amount, ask, bytesOf, clockMs, deviceList, endOf, sessionName, writtenAt } from './clues.ts';

export async function read(env: NodeJS.ProcessEnv): Promise<Allocation> {
  const list = /^hard[ _]resource_list:(.*)/m.exec((await ask('qstat', ['-j', `${env.JOB_ID}`], env)) ?? '')?.[1];
  const resources = new Map(list?.split(',').map((pair) => pair.trim().split('=') as [string, string]));
  const cpus = amount(env.NSLOTS);
  const perSlot = bytesOf(resources.get('m_mem_free') ?? resources.get('h_vmem'));
  return {
    job: { scheduler: 'Grid Engine', id: `${env.JOB_ID}${amount(env.SGE_TASK_ID) ? `.${env.SGE_TASK_ID}` : ''}` },
    run: sessionName(),
    isFirstRun: env.RESTARTED === '0',
    cpus,
    memoryBytes: perSlot && perSlot * (cpus ?? 1),
    gpus: deviceList(env.CUDA_VISIBLE_DEVICES ?? env.SGE_HGR_gpu),
    endsAt: endOf(
      writtenAt(`${env.SGE_JOB_SPOOL_DIR}/config`),
      clockMs(resources.get('s_rt') ?? resources.get('h_rt')),
    ),
  };
}
