import { loadConfig } from '../../config/config.ts';
import { acceptProposal, locateProposal, readProposal, refuseStale } from '../../proposals/proposal.ts';
import { startElsewhere } from '../../proposals/start-proposal.ts';
import type { TaskRequest } from '../../request/request.ts';
import { attachClient, refuseClosedConnection } from '../../runs/client-role.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { sectionsAsText } from '../../task/plan/preview.ts';
import { confirmByTyping } from '../../terminal/keyboard.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { statusOf } from '../../work/status.ts';

export async function approveCommand(name: string, flags: TaskRequest & { revision: number }): Promise<void> {
  const config = await loadConfig(flags.config);
  const proposal = readProposal(locateProposal(name, flags, config));
  const { id, revision, folder, sections } = proposal;
  refuseStale(proposal, flags.revision);
  if (!proposal.started) {
    print(`${sectionsAsText(sections)}\n\nThis is proposal ${id}, revision ${revision}.`);
    if (!(await confirmByTyping('start'))) throw new UserError('Nothing was started.');
    await acceptProposal(folder, proposal, 'terminal');
  }
  const started = await startElsewhere(folder, config);
  print(
    `Proposal ${id} has started as ${started.id}. Go back to your conversation, or watch it: codeflower logs --follow ${shellWord(started.directory)}`,
  );
}

export async function attachCommand(name: string, flags: TaskRequest & { connection: string }): Promise<void> {
  const run = locateTask(name, flags, await loadConfig(flags.config));
  const { connection } = flags;
  refuseClosedConnection(run, connection);
  print(`Run ${run.id}: ${(await statusOf(run)).title}`);
  print(`The conversation on connection ${connection} will take the host's steps. All earlier claims become void.`);
  if (!(await confirmByTyping('attach'))) throw new UserError('Nothing was attached.');
  refuseClosedConnection(run, connection);
  attachClient(run, connection);
  print('Attached. Tell that conversation to go on.');
}
