import { homedir } from 'node:os';
import { chooseAgent } from '../../agents/catalog.ts';
import { layoutOf } from '../../agents/layouts.ts';
import { type Config, loadConfig } from '../../config/config.ts';
import { liesIn } from '../../paths/place.ts';
import { realLocation } from '../../paths/real-location.ts';
import { userPath } from '../../paths/user-path.ts';
import type { TaskRequest } from '../../request/request.ts';
import { readContinueCommand } from '../../store/continue-command.ts';
import { readSpec } from '../../store/task-folder.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { usualAgent } from '../../teams/install-team.ts';
import { modelWarnings } from '../../teams/members.ts';
import { teamTask } from '../../teams/team-task.ts';
import { printError } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { readPrompt } from '../start/plan-task.ts';
import { taskCommand } from '../start/task.ts';
import { loadTeam } from './files.ts';

interface RunFlags extends TaskRequest {
  goal?: string;
  execute?: boolean;
  allowAgent?: boolean;
  allowCodex?: boolean;
  sandbox?: string;
  stateDir?: string;
  detach?: boolean;
  dryRun?: boolean;
}

interface Request {
  agent: string;
  text: string | undefined;
  flags: TaskRequest;
}

/** A team's run is a task, so this only prepares the request of `task` or `submit`. */
export async function runCommand(kind: 'run' | 'submit', file: string | undefined, given: RunFlags): Promise<void> {
  const [config, goal] = await Promise.all([
    loadConfig(given.config),
    readPrompt(given.goal ? [given.goal] : [], given),
  ]);
  const { prompt: _, ...rest } = given;
  const { agent, text, flags } = given.continue
    ? await continuation(given.continue, file, goal, rest, config)
    : await newRun(file, goal, rest, config);
  if (given.allowCodex && !given.allowAgent && agent !== usualAgent)
    throw new UserError(`--allow-codex does not allow the agent ${agent}. Give --allow-agent.`);
  const words = text === undefined ? [] : [text];
  const isMeant = given.execute && !given.dryRun;
  const isAllowed = isMeant && (given.allowAgent || given.allowCodex);
  const chosen = isAllowed ? flags : { ...flags, dryRun: true, needsNoModel: true };
  if (kind === 'submit') await (await import('../start/submit.ts')).submitCommand(words, chosen);
  else if (!isAllowed) await (await import('../start/task.ts')).dryRunCommand(words, chosen);
  else if (given.detach) await (await import('../start/detach.ts')).detachCommand(words, chosen);
  else await taskCommand(words, chosen);
  if (isAllowed || (given.execute && given.dryRun)) return;
  printError('To start it, give both --execute and --allow-agent (or --allow-codex).');
  // A script that asked for a run must not take a dry one for it.
  if (isMeant) process.exitCode = 1;
}

async function newRun(
  file: string | undefined,
  goal: string | undefined,
  flags: RunFlags,
  config: Config,
): Promise<Request> {
  if (!file || !goal) throw new UserError('Give a team file and --goal, or --continue TASK.');
  const team = await loadTeam(file);
  const isChosen = !flags.allowCodex && (process.env.CODEFLOWER_AGENT || config.agent);
  const agent = chooseAgent(flags.agent ?? (isChosen ? undefined : usualAgent), config);
  const layout = layoutOf(agent);
  const code = flags.code ?? (flags.input ? [] : [currentProject()]);
  const { prompt, led } = teamTask(team, layout, { ...flags, goal, code: code[0] && userPath(code[0]) });
  if (led.isReadOnly && flags.clone)
    throw new UserError('A read-only team changes nothing, so it needs no clone. Leave out --clone.');
  for (const warning of modelWarnings(team, layout)) printError(warning);
  return { agent, text: prompt, flags: { ...flags, agent, code, team: led } };
}

function currentProject(): string {
  if (!liesIn(realLocation(homedir()), process.cwd())) return '.';
  throw new UserError('The team would get the current folder, which holds your home. Name its folder with --code.');
}

async function continuation(
  name: string,
  file: string | undefined,
  goal: string | undefined,
  flags: RunFlags,
  config: Config,
): Promise<Request> {
  const task = locateTask(name, flags, config);
  const { agent, team, id } = readSpec(task);
  if (!team) throw new UserError(`The task ${id} has no team. To go on: ${readContinueCommand(task)}`);
  const change = (file && 'the team file') || (flags.sandbox && '--sandbox') || (flags.stateDir && '--state-dir');
  if (change) throw new UserError(`A continued task keeps its team and its board. Leave out ${change}.`);
  return { agent, text: goal, flags: { ...flags, team } };
}
