import { Command, Option } from 'commander';
import type { GivenFlag } from '../../batches/order.ts';
import type { Wishes } from '../../batches/schedule.ts';
import type { ArrayFlags } from '../../batches/slurm-array.ts';
import { parseCount, parseDollars } from '../../request/quantities.ts';
import type { TaskRequest } from '../../request/request.ts';
import { addJobFlags, addTaskFlags, flag } from '../flags.ts';

export interface BatchFlags
  extends Wishes,
    Pick<ArrayFlags, 'time' | 'partition' | 'account' | 'sbatchArg' | 'arraySize'> {
  prompt: string;
  jobs?: number;
  maxTotalCost?: number;
  name?: string;
  dryRun?: boolean;
  slurm?: boolean;
  detach?: boolean;
}

const notForRows = ['--prompt', '--continue', '--output-mode'];
const taskOptions = new Map(addTaskFlags(new Command()).options.map((option) => [option.long, option]));

const help = `
The prompt and the values of the task's flags are templates: {{NAME}} stands for the row's cell in that column.

Examples:
  codeflower batch samples.csv --prompt qc.md -i '/data/{{sample}}' -o 'results/{{sample}}' --first 2
  codeflower batch samples.csv --prompt qc.md -i '/data/{{sample}}' -o 'results/{{sample}}' --slurm --jobs 50 --time 4h

Exit status: 0 only if every row is done; 2 if not, 3 not signed in, 130 interrupted, 1 other errors.`;

/** Returns the list that the task's flags are put in as they were typed. They are parsed for each row. */
export function addBatchFlags(command: Command): GivenFlag[] {
  command
    .argument('<sheet>', "a CSV or TSV table with a header; its first column is each row's key")
    .addHelpText('after', help)
    .optionsGroup('The batch:')
    .addOption(flag('--prompt <file>', 'the template of the task').makeOptionMandatory())
    .addOption(flag('-j, --jobs <n>', 'how many rows run at once (default: 1, or 20 with --slurm)', parseCount))
    .addOption(flag('--first <n>', 'run only the first rows, as a pilot that later rows follow', parseCount))
    .addOption(flag('--max-total-cost <usd>', 'wrap up at this cost, summed over all rows and runs', parseDollars))
    .addOption(flag('--name <name>', "the batch's name (default: from the paths of the sheet and the prompt)"))
    .addOption(
      new Option('--redo <rows>', 'start anew the rows whose request has changed').choices(['all', 'unfinished']),
    )
    .option('--dry-run', 'check every row, and show what would run')
    .option('--slurm', 'run the rows as a job array');
  const given: GivenFlag[] = [];
  for (const option of taskOptions.values()) {
    const { long = '', flags, description, helpGroupHeading = '' } = option;
    if (notForRows.includes(long)) continue;
    command
      .addOption(new Option(flags, description).helpGroup(helpGroupHeading))
      .on(`option:${option.name()}`, (value?: string) => given.push({ flag: long, value }));
  }
  addJobFlags(command)
    .addOption(flag('--array-size <n>', 'the most rows that are queued at once (default: 1000)', parseCount))
    .option('--detach', 'end once the rows are submitted');
  return given;
}

export function parseRowFlags(given: GivenFlag[]): TaskRequest {
  const flags: Record<string, unknown> = {};
  for (const { flag: long, value } of given) {
    const option = taskOptions.get(long);
    if (!option) throw new Error(`${long} is not a flag of a task`);
    const name = option.attributeName();
    flags[name] = value === undefined ? true : option.parseArg?.(value, flags[name]);
  }
  return flags;
}
