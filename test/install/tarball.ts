import { join } from 'node:path';
import { execa } from 'execa';

export const checkout = join(import.meta.dirname, '..', '..');

/** Packs the build that the tests' set-up has made. */
export async function packTarball(folder) {
  const { stdout } = await execa({ cwd: checkout })`npm pack --json --ignore-scripts --pack-destination ${folder}`;
  const [{ filename, files }] = Object.values(JSON.parse(stdout));
  return { tarball: join(folder, filename), files: files.map(({ path }) => path) };
}
