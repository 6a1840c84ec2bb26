import { type Command, Option } from 'commander';
import {
  parseCount,
  parseDollars,
  parseDuration,
  parseEngine,
  parseGpus,
  parseMemory,
  parseTimeLimit,
  parseTokens,
} from '../request/quantities.ts';
import { networks } from '../schema/spec.ts';
import { UserError } from '../text/user-error.ts';

/** The help for an argument that names a task. */
export const taskName = 'its folder, the start of its ID, or "last"';
export const outputModes = ['auto', 'attached', 'raw', 'json'];

export function addTaskFlags(command: Command): Command {
  const add = (usage: string, help: string, parse: Parser = text): Command =>
    command.addOption(flag(usage, help, parse));
  command.optionsGroup('The task:');
  add('--prompt <file>', 'read the task, or the follow-up, from this file');
  add('--continue <task>', 'go on with a task in its conversation: its folder, its ID, or "last"');
  command.option('--skip-report', 'ask for no report');
  add('--check <command>', 'must exit 0 in a fresh sandbox before the task is done (repeatable)', each);
  add('--check-script <file>', 'a check that the agent can neither read nor change (repeatable)', each);
  add('--on-finish <command>', 'run on the host at the end, with result.json on its standard input');
  add(
    '--output-mode <mode>',
    'attached (a live view), raw, or json for one event a line (default: auto, attached in a terminal)',
    oneOf('a mode', outputModes),
  );

  command.optionsGroup('The agent:');
  add('--agent <id>', 'claude, codex, dsh, opencode, or one from config.yaml (or $CODEFLOWER_AGENT)');
  add('--model <name>', "the model, such as opus (default: the agent's)");
  add('--effort <level>', "how hard the model thinks, such as low or high (default: the agent's)");
  add('--option <id=value>', 'another setting of the agent, such as fast=on (repeatable)', option);

  command.optionsGroup('Folders:');
  add('-i, --input <folder>', 'data, read-only at /data/input/NAME (repeatable)', each);
  add('-o, --output <folder>', 'for results, made if needed, at /data/output/NAME (repeatable)', each);
  add('-c, --code <folder>', 'code to work on, writable at /data/code/NAME (repeatable)', each);
  command.option('--clone', 'work in a private clone of --code, with its uncommitted changes, and get a branch back');
  add('--include <path>', 'an untracked file or folder that the clone is to have (repeatable)', each);
  add('-s, --skills <folder>', 'a skill or a folder of skills, read-only at /data/skills/NAME (repeatable)', each);
  add('--bind <source[:target[:ro|rw]]>', 'another mount (repeatable; default: read-only at /data/input/NAME)', each);
  addProjectFlags(command);

  command.optionsGroup('Limits:');
  add('--max-rounds <n>', 'how often the agent is set to work, the first time included (default: 3)', parseCount);
  add(
    '--timeout <duration>',
    'wrap up and stop within this time, such as 90m or 7h30m (default: no limit)',
    parseDuration,
  );
  add(
    '--time-limit <time>',
    'time that the agent is told it has, such as 8h or 1-12:00:00; not enforced',
    parseTimeLimit,
  );
  add('--max-cost <usd>', 'wrap up at this cost, summed over all attempts', parseDollars);
  add('--max-tokens <n>', 'wrap up at this many tokens, such as 500k, summed over all attempts', parseTokens);
  add(
    '--max-wait <duration>',
    'the longest wait for a usage limit or background commands (default: 6h)',
    parseDuration,
  );
  add('--check-timeout <duration>', 'the time that each check has (default: 30m)', parseDuration);
  add(
    '--stall-timeout <duration>',
    'silence after which a reply is retried or the agent restarted (default: 5m)',
    parseDuration,
  );
  add('--retry-timeout <duration>', 'how long a failing model service is retried (default: 30m)', parseDuration);

  command.optionsGroup('The sandbox:');
  addEngineFlags(command);
  add('--cpus <n>', 'CPUs that the agent may use', parseCount);
  add('--memory <size>', 'memory that the agent may use, such as 32G', parseMemory);
  add('--gpus <[type:]n>', "GPUs that the agent may use, or all (default: the job's, else none)", parseGpus);
  add(
    '--env <name[=value]>',
    'a variable for the sandbox; without a value, the one it has here (repeatable)',
    variable,
  );
  add('--secret <name>', 'as --env, for a token: never stored, and masked in journal and report (repeatable)', secret);
  add('--setup <command>', 'run in the sandbox before the agent (repeatable)', each);
  add('--conda-env <path>', 'mount this conda environment read-only, and activate it');
  add('--engine-arg <argument>', 'pass one more argument to the engine (repeatable)', each);

  command.optionsGroup('The network:');
  add(
    '--network <kind>',
    "open (other machines), isolated, or host (this machine's own services too) (default: open)",
    oneOf('a network', networks),
  );
  command.option('--isolate-network', "--network isolated: only the model and the allowlist's hosts");
  add(
    '--allowlist <file>',
    'hosts that it may reach, one a line; implies isolation (default: PROJECT.allowed-hosts.txt)',
  );
  add('--allow <host>', 'one more entry, such as pypi.org or @conda; implies isolation (repeatable)', each);
  return command;
}

/** With --cpus, --memory and --gpus of `addTaskFlags`, these make `JobFlags`. */
export function addJobFlags(command: Command): Command {
  return command
    .optionsGroup('The Slurm job (defaults: "slurm" in config.yaml):')
    .addOption(flag('--time <time>', "the job's time limit, such as 8h or 1-12:00:00", parseTimeLimit))
    .addOption(flag('--partition <name>', 'the partition to run in'))
    .addOption(flag('--account <name>', 'the account to charge'))
    .addOption(flag('--sbatch-arg <option>', 'one more option of sbatch, such as --qos=long (repeatable)', each));
}

export function addSubmitFlags(command: Command): Command {
  return addJobFlags(addTaskFlags(command))
    .addOption(flag('--max-jobs <n>', 'go on in up to this many jobs, when time runs out (default: 1)', parseCount))
    .option('--dry-run', 'print the script, and submit nothing');
}

export function addListFlags(command: Command): Command {
  return addProjectFlags(
    command
      .addOption(
        flag('--only <word>', 'a state or an outcome, such as running or done; or not_done (repeatable)', each),
      )
      .addOption(flag('--agent <id>', "only this agent's tasks"))
      .addOption(flag('--since <duration>', 'only those started within this time, such as 12h or 7d', parseDuration))
      .addOption(flag('--search <text>', 'only those whose request contains this, in any case'))
      .addOption(flag('-n, --limit <n>', 'only the latest so many (default: 20 in a terminal, else all)', parseCount))
      .option('--json', 'as one JSON array'),
  );
}

export function addCleanFlags(command: Command): Command {
  return addProjectFlags(
    command
      .addOption(flag('--older-than <duration>', 'only tasks last heard of before this, such as 30d', parseDuration))
      .option('--unfinished', 'also those that ended without being done')
      .option('--workspace', "also each task's working folder")
      .option('-y, --yes', 'remove without asking')
      .option('--json', 'as one JSON array'),
  );
}

export function addLogsFlags(command: Command): Command {
  return addProjectFlags(
    command
      .option('-f, --follow', 'go on until the task has ended')
      .addOption(flag('-n, --tail <n>', 'start this many events back (default: 200)', parseCount))
      .addOption(new Option('--all', 'start with the first attempt').conflicts('tail'))
      .option('--json', 'one event a line'),
  );
}

export function addEngineFlags(command: Command): Command {
  return command
    .addOption(
      flag(
        '--engine <name>',
        'auto, docker, podman, apptainer or bubblewrap (or $CODEFLOWER_ENGINE; default: auto)',
        parseEngine,
      ),
    )
    .addOption(
      flag(
        '--image <name>',
        "an image's name, a .sif file or a directory (or $CODEFLOWER_IMAGE; default: built on first use)",
      ),
    )
    .addOption(flag('--image-tag <tag>', 'a tag of image_repository (or $CODEFLOWER_IMAGE_TAG)'));
}

export function addProjectFlags(command: Command): Command {
  return command
    .addOption(flag('-p, --project <name>', 'the project, in ~/codeflower/projects (default for a new task: default)'))
    .addOption(flag('--state <folder>', "the project's folder, in place of --project"))
    .addOption(configFlag());
}

export function configFlag(): Option {
  return flag('--config <folder>', 'holds config.yaml and skills (or $CODEFLOWER_CONFIG; default: ~/.codeflower)');
}

type Parser = (name: string, value: string, previous: never) => unknown;

export function flag(usage: string, help: string, parse: Parser = text): Option {
  const option = new Option(usage, help);
  return option.argParser((value, previous) => {
    // An empty --check, from a shell variable that is not set, would pass any work.
    if (!value.trim()) throw new UserError(`${option.long} is empty. Give it a value; is a shell variable unset?`);
    return parse(option.long ?? usage, value, previous as never);
  });
}

function text(_: string, value: string): string {
  return value;
}

export function each(_: string, value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

function option(name: string, value: string, previous?: Record<string, string>): Record<string, string> {
  const [, id, setting] = /^([^=]+)=(.+)$/s.exec(value) ?? [];
  if (!id || !setting) throw new UserError(`${name} "${value}" is not ID=VALUE. Give one such as fast=on.`);
  return { ...previous, [id]: setting };
}

function variable(
  name: string,
  value: string,
  previous?: Record<string, string | null>,
): Record<string, string | null> {
  const [, key, setting = null] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(value) ?? [];
  if (!key) throw new UserError(`${name} "${value.split('=')[0]}" is not a variable's name. Give NAME or NAME=VALUE.`);
  return { ...previous, [key]: setting };
}

function secret(name: string, value: string, previous: string[] = []): string[] {
  if (!/^[A-Za-z_]\w*$/.test(value))
    throw new UserError(
      `${name} takes only a variable's name, since others can read a command line. Export the value first.`,
    );
  return [...previous, value];
}

function oneOf(kind: string, choices: readonly string[]): Parser {
  return (name, value) => {
    if (choices.includes(value.toLowerCase())) return value.toLowerCase();
    throw new UserError(`${name} "${value}" is not ${kind}. Choose from: ${choices.join(', ')}.`);
  };
}
