import type { Sandbox } from '../sandbox/sandbox.ts';
import { within } from '../schema/awake-timer.ts';
import type { NewEvent } from '../schema/events.ts';
import { sandboxPaths } from '../schema/sandbox-paths.ts';
import { type Check, startDirectory } from '../schema/spec.ts';
import { formatDuration } from '../schema/wording.ts';
import type { Attempt } from './attempt.ts';
import { tamePython } from './check-python.ts';
import { checkEnvironment, type Environment, proxyVariables } from './environment.ts';
import type { Failure } from './policy/state.ts';
import { checkText, describeExit, isShellText, startScript } from './script.ts';
import { secretValues } from './secrets.ts';
import { layoutOf, openTaskSandbox, type Workplace } from './workplace.ts';

/** Runs each check in a fresh sandbox. `environment` is as it was before the agent started. */
export async function runChecks(
  attempt: Attempt,
  workplace: Workplace,
  environment: Environment,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  const failures: string[] = [];
  for (const check of attempt.plan.settings.checks) {
    const name = 'command' in check ? check.command : check.path;
    attempt.record({ type: 'check_started', name });
    const sandbox = await openTaskSandbox(attempt, workplace, await layoutOf(attempt, workplace, 'check'), signal);
    const stop = (): void => void sandbox.stop();
    signal.addEventListener('abort', stop);
    try {
      signal.throwIfAborted();
      const result = await runCheck(attempt, check, sandbox, workplace.image.shell, environment);
      signal.throwIfAborted();
      attempt.record({ type: 'check_ended', name, ...result });
      const label = 'command' in check ? `The check \`${name}\`` : 'The hidden check';
      if (!result.passed)
        failures.push(`${label} ${result.ending}. Its output ended:\n\n${result.output.trim() || '(none)'}`);
    } finally {
      signal.removeEventListener('abort', stop);
      await sandbox.stop();
    }
  }
  return failures.length > 0 ? { reason: 'check_failed', text: failures.join('\n\n') } : undefined;
}

async function runCheck(
  { plan }: Attempt,
  check: Check,
  { channel, ports }: Sandbox,
  shell: string,
  environment: Environment,
): Promise<Omit<NewEvent<'check_ended'>, 'type' | 'name'>> {
  const { checkTimeoutMs } = plan.settings;
  const { strictPrelude, strictShell } = await import('./strict-shell.ts');
  const path = `${sandboxPaths.localState}/check`;
  const text = checkText(check);
  const script = await startScript(channel, {
    path,
    text: isShellText(text) ? `${strictPrelude(path)} ${strictShell(text)}` : text,
    shell,
    secrets: secretValues(plan.settings),
    directory: startDirectory(plan.spec),
    environment: { ...checkEnvironment(environment), ...proxyVariables(ports.proxy), ...(await tamePython(channel)) },
  });
  const exit = await within(checkTimeoutMs, script.exited).catch(() => null);
  const unfinished =
    exit === null
      ? 'ended its sandbox, perhaps for lack of memory'
      : `did not end within ${formatDuration(checkTimeoutMs)}`;
  return {
    passed: exit?.code === 0,
    exitCode: exit?.code ?? null,
    ending: exit ? describeExit(exit) : unfinished,
    output: script.output(),
  };
}
