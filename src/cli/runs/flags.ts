import type { Command } from 'commander';
import type { Participant } from '../../runs/plan/plan-schema.ts';
import { UserError } from '../../text/user-error.ts';
import { each, flag } from '../flags.ts';
import { borrowTaskFlags } from '../visit-flags.ts';

const ofTask = `output-mode input skills bind project state config timeout max-cost max-tokens max-wait check-timeout
  stall-timeout retry-timeout engine image image-tag cpus memory gpus env secret setup conda-env engine-arg
  network isolate-network allowlist allow`.split(/\s+/);

const who = '<agent[:model][@effort]>';
const byDefault = '(default: the chosen agent, else codex)';

export function addRunFlags(command: Command): void {
  if (command.name() === 'story') {
    command
      .addOption(
        flag(`--implementer ${who}`, `who writes and fixes, such as claude:opus@high ${byDefault}`, participant),
      )
      .addOption(flag(`--reviewer ${who}`, `who reviews, in a fresh conversation ${byDefault}`, participant));
  }
  if (command.name() === 'review') {
    const another = (name: string, value: string, previous: Participant[] = []): Participant[] => [
      ...previous,
      participant(name, value),
    ];
    command
      .addOption(flag(`--reviewer ${who}`, `such as claude or codex@high; repeatable ${byDefault}`, another))
      .addOption(
        flag(
          '--base <revision>',
          'compare with this, such as HEAD for uncommitted changes alone (default: the base branch)',
        ),
      )
      .addOption(flag('--include <path>', 'an untracked file or folder to review too (repeatable)', each))
      .addOption(flag('--focus <text>', 'what the change is for, or what to look at'))
      .addOption(flag('--check <command>', 'must exit 0 on a fresh checkout of the change (repeatable)', each));
  }
  command.option('--detach', 'return at once').option('--dry-run', 'print what would be done, and start nothing');
  borrowTaskFlags(command, ofTask);
}

function participant(name: string, value: string): Participant {
  // A model's name may have a colon, and an @ before digits.
  const [, agent, model, effort] = /^([^:@]+)(?::(.+?))?(?:@([A-Za-z]+))?$/.exec(value.trim()) ?? [];
  if (!agent)
    throw new UserError(`${name} "${value}" is not AGENT[:MODEL][@EFFORT]. Give one such as claude:opus@high.`);
  return { agent, model, effort };
}
