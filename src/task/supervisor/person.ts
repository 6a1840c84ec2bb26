import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent, AgentLaunch } from '../../agents/agent.ts';
import type { TerminalInterface } from '../../agents/terminal-interface.ts';
import type { ProcessExit, ProcessRequest } from '../../guest/protocol/channel.ts';
import type { Channel } from '../../sandbox/channel.ts';
import { within } from '../../streams/awake-timer.ts';
import interactiveTemplate from '../prompts/interactive.hbs';
import { situationOf } from '../prompts/prompts.ts';
import type { AgentHost } from './agent-sandbox.ts';
import type { Attempt } from './attempt.ts';

const keepMs = 3_000;
const patienceMs = 120_000;

/** An attempt in which a person has the sandbox. No round begins in it, so it cannot end as done. */
export interface Visit {
  /** Absent for a shell. */
  openInterface?: ((launch: AgentLaunch) => Promise<TerminalInterface>) | undefined;
  /** Runs a program at the person's terminal. */
  attend(channel: Channel, request: ProcessRequest): Promise<ProcessExit>;
}

/** Settles when the person has left. */
export async function runVisit(attempt: Attempt, host: AgentHost, { openInterface, attend }: Visit): Promise<void> {
  const { plan, record, state, log } = attempt;
  const launch = await host.prepare();
  const { channel, directory, environment } = launch;
  const shell = host.workplace?.image.shell ?? '/bin/sh';
  if (!openInterface) return void (await attend(channel, { command: [shell, '-i'], directory, environment }));

  const told = { ...launch, instructions: interactiveTemplate({ situation: situationOf(plan) }) };
  const program = await openInterface(await withCheckedChoices(plan.agent, told));
  const keep = async (): Promise<void> => {
    const [id] = await Promise.all([program.latestConversation(), program.save?.()]);
    if (id && id !== state().conversation && !attempt.signal.aborted) record({ type: 'conversation', id });
  };
  const tryKeep = (): Promise<void> =>
    keep().catch(
      (error: unknown) => void (attempt.signal.aborted || log('the conversation was not kept', { err: error })),
    );
  // As it goes, since a connection that drops gives no time for it.
  const left = new AbortController();
  const keeping = (async () => {
    while (!left.signal.aborted) await sleep(keepMs, undefined, { signal: left.signal }).then(tryKeep, () => undefined);
  })();
  const request = { command: program.command, directory, environment: { ...environment, ...program.variables } };
  await attend(channel, { ...request, isAgent: true }).finally(() => left.abort());
  await within(10_000, keeping.then(tryKeep));
}

/** An interface takes any name, and fails later or ignores it. So the driver starts first, and says what each name means. */
async function withCheckedChoices(agent: Agent, launch: AgentLaunch): Promise<AgentLaunch> {
  if (!(launch.model ?? launch.effort) && Object.keys(launch.options).length === 0) return launch;
  const checked = { ...launch };
  const onEvent: AgentLaunch['onEvent'] = (event) => {
    if (event.type !== 'agent_ready') return;
    checked.model = event.model ?? launch.model;
    checked.effort &&= event.effort ?? launch.effort;
  };
  if (!(await within(patienceMs, agent.start({ ...launch, onEvent })))) throw new Error('the agent did not answer');
  await launch.channel.killAgent();
  return checked;
}
