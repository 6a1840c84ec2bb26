import { availableParallelism } from 'node:os';
import * as z from 'zod/mini';
import type { Channel } from '../../sandbox/channel.ts';
import { describeGpus } from '../../sandbox/gpus.ts';
import { formatBytes, formatDuration, formatUsage, shorten } from '../../text/wording.ts';
import { deliveryProblems } from '../checks/undeliverable.ts';
import { acceptsClaims } from '../policy/policy.ts';
import { claimCommand } from '../prompts/prompts.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import type { Attempt } from './attempt.ts';

export const agentCommandSchema = z.object({ command: z.string(), words: z.array(z.string()) });

export interface Answer {
  isOk: boolean;
  text: string;
}

export const answerLimit = 100_000;

const usage = `codeflower done -         say that the task is finished, with a summary on standard input
codeflower impossible -   say that it cannot be done, with the reason on standard input
codeflower report         build report.html and list its problems
codeflower status         show the time, rounds and resources that you have

For example:
${claimCommand('done', 'The findings, in a few sentences.')}`;

const subagentRefusal = `Refused: only the main agent can end the task, and only when no subagent is at work.
If you are a subagent, give your result in your last message instead. If you are the main agent, wait for your subagents or end them, then run this again.`;

/** Answers the `codeflower` command inside the sandbox. */
export async function answerAgent(
  attempt: Attempt,
  channel: Channel,
  request: z.infer<typeof agentCommandSchema>,
): Promise<Answer> {
  const { command } = request;
  if (command === 'team' && attempt.plan.leadership) return attempt.plan.leadership.answer(request.words);
  const whole = withoutSecrets(request.words.join(' ').trim(), attempt.plan.settings);
  const isAnswer = command === 'done' && attempt.plan.spec.step !== undefined;
  if (isAnswer && whole.length > answerLimit)
    return { isOk: false, text: `Refused. Keep the answer within ${answerLimit} characters, then run this again.` };
  const text = isAnswer ? whole : shorten(whole, 4_000);
  // Asking how to claim must not be a claim.
  if (/^(help|-h|--help)$/.test(command) || /^(-h|--help)$/.test(text)) return { isOk: true, text: usage };
  if (command === 'status') return { isOk: true, text: await statusOf(attempt) };
  if (command === 'report') return buildReport(attempt, channel);
  if ((command === 'done' || command === 'impossible') && text) return claim(attempt, channel, command, text);
  return { isOk: false, text: `Usage:\n${usage}` };
}

async function claim(attempt: Attempt, channel: Channel, kind: 'done' | 'impossible', text: string): Promise<Answer> {
  if (attempt.hasSubagents()) return { isOk: false, text: subagentRefusal };
  const { turn } = attempt.policy();
  const isJudged = kind === 'done' && acceptsClaims(attempt.policy());
  const flaw = isJudged && attempt.plan.vetClaim?.(text);
  const problems = flaw ? [flaw] : isJudged ? await deliveryProblems(attempt, channel) : [];
  if (!acceptsClaims(attempt.policy()) || attempt.policy().turn !== turn) {
    return {
      isOk: false,
      text: 'The round is over, so this no longer counts. If you were told to wrap up, do that and end your turn.',
    };
  }
  if (problems.length > 0) {
    attempt.record({ type: 'claim_refused', problems });
    attempt.tell({ type: 'claim_refused', turn, reason: flaw ? 'check_failed' : 'report_failed' });
    return { isOk: false, text: `Refused. Mend these, then run this again:\n${problems.join('\n')}` };
  }
  attempt.tell({ type: 'claim', turn, claim: { kind, text } });
  return { isOk: true, text: 'Noted. End your turn now: any further tool call takes this back.' };
}

async function buildReport(attempt: Attempt, channel: Channel): Promise<Answer> {
  const report = await attempt.report();
  if (!report) return { isOk: true, text: 'This task needs no report.' };
  const problems = await report.keeper.gather(channel);
  await report.update(channel);
  return { isOk: problems.length === 0, text: problems.join('\n') || 'report.html is built, and has no problems.' };
}

async function statusOf(attempt: Attempt): Promise<string> {
  const { settings, limits, resources } = attempt.plan;
  const { round, ending } = attempt.policy();
  const until = (time: number): string => (Number.isFinite(time) ? formatDuration(time - Date.now()) : 'no limit');
  return [
    `Round: ${round} of ${settings.maxRounds}`,
    ending?.hasBegun
      ? `Wrapping up. Time left: ${until(limits.deadline)}`
      : `Time left before the wrap-up: ${until(limits.wrapUpAt)}`,
    `CPUs: ${resources.cpus ?? availableParallelism()}`,
    `Memory: ${resources.memoryBytes ? formatBytes(resources.memoryBytes) : 'no limit set'}`,
    `GPUs: ${resources.gpus ? describeGpus(resources.gpus) : 'none'}`,
    `Used: ${formatUsage(attempt.state().usage)}`,
    ...(await networkOf(attempt)),
  ].join('\n');
}

async function networkOf({ plan, state }: Attempt): Promise<string[]> {
  if (!plan.allowlist) return [`Network: ${plan.settings.hasHostNetwork ? 'host' : 'open'}`];
  const { describeEntry } = await import('../../network/allowlist.ts');
  const allowed = (await plan.allowlist.entries()).map(describeEntry).join(' ');
  const refused = [...state().denied.keys()].join(' ');
  return [
    `Network: isolated. Allowed hosts: ${allowed || 'none'}`,
    ...(refused ? [`Refused, until the user allows them: ${refused}`] : []),
  ];
}
