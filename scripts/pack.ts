import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import type { PackIndex } from '../src/cli/load-bundle.ts';

/** Joins CommonJS modules and their bytecode into the file that load-bundle.ts reads. */
export function pack(modules: [name: string, code: string][]): Buffer {
  const index: PackIndex = {};
  const pieces: Buffer[] = [];
  let start = 0;
  for (const [name, code] of modules) {
    const wrapped = `(function (module, exports, require, __dirname) {${code}\n})`;
    // Compiled eagerly, the cache has every function. V8 takes it only under the flags that it was written under.
    setFlagsFromString('--no-lazy');
    const script = new Script(wrapped, { filename: name });
    setFlagsFromString('--lazy');
    const [source, cache] = [Buffer.from(wrapped), script.createCachedData()];
    index[name] = [start, source.length, cache.length];
    pieces.push(source, cache);
    start += source.length + cache.length;
  }
  const json = Buffer.from(JSON.stringify(index));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json, ...pieces]);
}
