import { join } from 'node:path';
import { sandboxPaths } from '../../src/paths/sandbox-paths.ts';

export interface Example {
  directory: string;
  /** A file of vega-datasets. */
  data: string;
  /** Runs its scripts. Only the kit's Bun is in every sandbox. */
  interpreter: string;
  needsImage: boolean;
}

const example = (name: string, data: string, interpreter?: string): [string, Example] => [
  name,
  {
    directory: join(import.meta.dirname, '..', '..', 'examples', name),
    data,
    interpreter: interpreter ?? `${sandboxPaths.runtime}/bin/bun`,
    needsImage: interpreter !== undefined,
  },
];

export const examples = new Map([
  example('penguins', 'penguins.json'),
  example('earthquakes', 'earthquakes.json', 'python'),
  example('co2', 'co2-concentration.csv', 'Rscript'),
]);
