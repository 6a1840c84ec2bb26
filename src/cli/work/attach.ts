import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { attachHost, refuseClosedConnection } from '../../runs/host-role.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { confirmByTyping } from '../../terminal/confirm.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { standingOf } from '../../work/standing.ts';

export async function attachCommand(name: string, flags: TaskRequest & { connection: string }): Promise<void> {
  const run = locateTask(name, flags, await loadConfig(flags.config));
  const { connection } = flags;
  refuseClosedConnection(run, connection);
  print(`Run ${run.id}: ${(await standingOf(run)).title}`);
  print(`The conversation on connection ${connection} will take the host's steps. All earlier claims become void.`);
  if (!(await confirmByTyping('attach'))) throw new UserError('Nothing was attached.');
  refuseClosedConnection(run, connection);
  attachHost(run, connection);
  print('Attached. Tell that conversation to go on.');
}
