import type { Preparation } from '../../guest/protocol/channel.ts';
import { reportDirectory, sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { mayInstall, startDirectory } from '../../schema/spec.ts';
import { noteUsersFlaws } from '../checks/undeliverable.ts';
import { requestsOf, taskFile } from '../prompts/prompts.ts';
import type { Attempt } from '../supervisor/attempt.ts';
import { type ModelTraffic, serveTunnel } from '../supervisor/tunnel-server.ts';
import {
  baseEnvironment,
  type Environment,
  proxyVariables,
  reachingSupervisor,
  softwareDirectories,
} from './environment.ts';
import { runSetup } from './setup.ts';
import type { Workplace } from './workplace.ts';

/** A sandbox that is ready for the agent. */
export interface Site {
  gatewayUrl: string;
  agentEnvironment: Environment;
  /** As --setup left it, without the placeholder. */
  environment: Environment;
}

export function preparationOf({ plan, state }: Attempt): Preparation {
  return {
    directories: [reportDirectory(plan.spec.id), ...(mayInstall(plan.spec) ? softwareDirectories : [])],
    files: {
      ...plan.spec.team?.files,
      [taskFile]: requestsOf(plan, state()),
      // The system's profile resets PATH in a login shell.
      [`${sandboxPaths.home}/.profile`]: '[ -z "$CODEFLOWER_PATH" ] || export PATH="$CODEFLOWER_PATH"\n',
    },
    links: plan.skills.links,
  };
}

export async function furnish(
  attempt: Attempt,
  sandbox: Sandbox,
  { image }: Workplace,
  traffic: ModelTraffic,
): Promise<Site> {
  const { plan } = attempt;
  const { channel } = sandbox;
  if (attempt.policy().restarts.total === 0 && plan.spec.folders.some(({ source }) => source !== plan.task.output)) {
    import('./folder-notices.ts')
      .then(({ noteMissingParts }) => noteMissingParts(attempt))
      .catch((error: unknown) => attempt.log('the folders could not be looked through', { err: error }));
  }
  if (plan.stateBefore.finished)
    attempt.usersRepositories ??= import('../../git/in-place/watch.ts').then(({ usersRepositories }) =>
      usersRepositories(plan.spec),
    );
  await attempt.usersRepositories;
  const tunnel = await serveTunnel(attempt, sandbox, traffic);
  const code = await attempt.code;
  await code?.kept;
  const hasGit = code?.mounts.length || plan.spec.folders.some(({ role }) => role === 'checkout');
  const base = {
    // A lab's repository often belongs to a colleague.
    ...(hasGit ? { GIT_CONFIG_PARAMETERS: "'safe.directory=*'" } : {}),
    ...baseEnvironment(plan, sandbox.environment, image.shell),
    ...proxyVariables(sandbox.ports.proxy),
  };
  const environment = await runSetup(attempt, channel, {
    shell: image.shell,
    directory: startDirectory(plan.spec),
    environment: base,
  });
  await noteUsersFlaws(attempt);
  const reaching = reachingSupervisor(environment);
  // The agent would take another credential of its kind, given with --env, in place of the placeholder.
  const others = Object.entries(reaching).filter(([name]) => !plan.agent.service?.keyVariables.includes(name));
  const agentEnvironment = { ...Object.fromEntries(others), CODEFLOWER_PATH: reaching.PATH ?? '', ...tunnel.variables };
  return { gatewayUrl: tunnel.gatewayUrl, agentEnvironment, environment };
}
