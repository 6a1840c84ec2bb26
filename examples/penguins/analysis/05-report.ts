import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readTable, type Slope } from './lib/tables.ts';

const birds = readTable('birds');
const leftOut = readTable('left-out');
const slopes = readTable('slopes');
const species = readTable('species');
const [pooled, within, withinSex] = slopes.filter(({ kind }) => kind !== 'species');
if (!pooled || !within || !withinSex) throw new Error('slopes.csv lacks a model. Run 02-fit.ts first.');
const speciesSlopes = slopes.filter(({ kind }) => kind === 'species');
// The sentences are fixed, so they must not be printed over numbers that say something else.
const isAsWorded =
  pooled.high < 0 && [...speciesSlopes, withinSex].every(({ low }) => low > 0) && withinSex.high < within.low;
if (!isAsWorded) throw new Error('These slopes do not bear out the wording of the report. Rewrite it.');

const signed = (value: number): string => `${value < 0 ? '−' : '+'}${Math.abs(value).toFixed(3)}`;
const interval = ({ low, high }: Slope): string => `${signed(low)} to ${signed(high)}`;
const estimate = (fit: Slope): string => `**${signed(fit.slope)} mm** (95% CI ${interval(fit)})`;
const spread = (mean: number, deviation: number): string => `${mean.toFixed(1)} ± ${deviation.toFixed(1)}`;
const block = (kind: string, ...lines: string[]): string => [`~~~${kind}`, ...lines, '~~~'].join('\n');
const rows = (cells: (string | number)[][]): string => cells.map((row) => `| ${row.join(' | ')} |`).join('\n');

const sections = {
  '01-findings': `# Longer bills are deeper, but only within a species

Over all ${pooled.n} penguins, longer bills look shallower: depth changes by ${estimate(pooled)} for each mm of length.
Within a species the sign reverses, to ${estimate(within)}, and the interval of each of the ${species.length} species lies
above zero. This is Simpson's paradox: the overall trend comes from differences between species.

Sex accounts for much of that slope. Among birds of the same species and sex, it falls to ${estimate(withinSex)}.

${block('numbers', `${pooled.n} | penguins`, `${signed(pooled.slope)} mm | deeper for each mm of length, over all birds`, `${signed(within.slope)} mm | the same, within a species`)}

${block('chart', 'type: scatter', `file: ${resolve('birds.csv')}`, 'x: length', 'y: depth', 'color: species', 'label: sex', 'x-label: Bill length (mm)', 'y-label: Bill depth (mm)', 'caption: Each point is a bird. Click a species to hide it.')}

> [!NOTE]
> This is a demonstration with a scripted model. The analysis and its wording were fixed beforehand. Claude Code ran the
> scripts in a sandbox, and they computed every number. The tokens and the cost are made up.
> For a real model, run \`npm run demo -- --live\`.`,

  '02-data': `## Data

The file holds ${birds.length + leftOut.length} records from ${new Set(birds.map(({ island }) => island)).size} islands of
the Palmer Archipelago. Of these, ${leftOut.length} lack a bill measurement and were left out (records
${leftOut.map(({ record }) => record).join(', ')}). Another ${birds.length - withinSex.n} have no usable sex, and were left
out only of the model that needs it. The table gives means ± standard deviations.

| Species | Birds | Bill length (mm) | Bill depth (mm) |
|---|--:|--:|--:|
${rows(species.map((row) => [row.species, row.n, spread(row.lengthMean, row.lengthSd), spread(row.depthMean, row.depthSd)]))}

The Palmer penguins data were collected by Dr. Kristen Gorman and the Palmer Station Antarctica LTER, and are published
under CC0 1.0. This copy is from the npm package vega-datasets.`,

  '03-methods': `## Methods

Bill depth was regressed on bill length by ordinary least squares, with intervals from Student's t. The "within" models
have one slope, and an intercept for each species, or for each species and sex. To repeat the analysis, run the numbered
scripts in the output folder in order, with Bun.`,

  '04-results': `## Results

The line of each species rises, while the dashed line through all birds falls (@fig-bills). Only the model that ignores
species has a negative slope (@fig-slopes).

![Bill depth against bill length, with a line for each species.](<${resolve('bills.svg')}>){#fig-bills}

![The slope of each model, with its 95% confidence interval.](<${resolve('slopes.svg')}>){#fig-slopes}

| Model | Birds | Slope (mm/mm) | 95% CI |
|---|--:|--:|--:|
${rows(slopes.map((fit) => [fit.model, fit.n, signed(fit.slope), interval(fit)]))}`,

  '05-limits': `## Limits

- These are associations among birds, not the growth of one bill. Body size may drive both measures, and was not adjusted for.
- The intervals take birds as independent, with equal scatter. The file names neither nest nor year, so they may be too narrow.
- A common slope is an average over groups. Whether the groups' slopes differ was not tested.`,
};

for (const [name, markdown] of Object.entries(sections)) {
  writeFileSync(join(process.env.CODEFLOWER_REPORT ?? '.', `${name}.md`), `${markdown}\n`);
}
console.log(
  `Bill depth per mm of length: ${signed(pooled.slope)} mm over all birds, but ${signed(within.slope)} mm within a species.`,
);
