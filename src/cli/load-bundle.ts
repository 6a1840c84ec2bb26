import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

const loaded = new Map<string, unknown>();

/**
 * Runs a bundle from dist/ with the bytecode that the build left beside it: Node 20 has no compile cache of its own.
 * V8 passes over bytecode from another version, and compiles as usual.
 */
export function loadBundle(name: string): unknown {
  if (!name.startsWith('./')) return require(name);
  if (!loaded.has(name)) {
    const filename = join(__dirname, name);
    const [source, cache] = [readFileSync(filename), readFileSync(`${filename}.cache`)];
    // V8 compares only the length of the source, so the cache begins with a copy of it.
    const cachedData = source.equals(cache.subarray(0, source.length)) ? cache.subarray(source.length) : undefined;
    const module = { exports: {} };
    const run = new Script(wrapped(source.toString()), { filename, cachedData }).runInThisContext();
    run(module, module.exports, loadBundle, __dirname);
    loaded.set(name, module.exports);
  }
  return loaded.get(name);
}

export function wrapped(source: string): string {
  return `(function (module, exports, require, __dirname) {${source}\n})`;
}
