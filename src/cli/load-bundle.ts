import { openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

/** For each module: where its source starts after the index, its length, and that of the bytecode behind it. */
export type PackIndex = Record<string, [start: number, sourceLength: number, cacheLength: number]>;

type Factory = (module: object, exports: unknown, require: (name: string) => unknown, directory: string) => void;

export const packName = 'modules.pack';

/**
 * Runs a module from the build's pack, with the bytecode beside it: Node 20 has no compile cache of its own.
 * V8 passes over bytecode from another version, and compiles as usual.
 * Only what is used is read, and the pack stays open, so a task that runs through an upgrade keeps its own code.
 */
export function loadBundle(entry: string): void {
  const pack = openSync(join(__dirname, packName), 'r');
  const read = (position: number, length: number): Buffer => {
    const bytes = Buffer.allocUnsafe(length);
    readSync(pack, bytes, 0, length, position);
    return bytes;
  };
  const indexLength = read(0, 4).readUInt32BE();
  const index: PackIndex = JSON.parse(read(4, indexLength).toString());
  const compile = (name: string, [start, sourceLength, cacheLength]: PackIndex[string]): Factory => {
    const bytes = read(4 + indexLength + start, sourceLength + cacheLength);
    const options = { filename: name, cachedData: bytes.subarray(sourceLength) };
    return new Script(bytes.toString('utf8', 0, sourceLength), options).runInThisContext();
  };
  const loaded = new Map<string, { exports: unknown }>();
  const load = (name: string): unknown => {
    const place = index[name];
    if (!place) return require(name);
    let module = loaded.get(name);
    if (!module) {
      module = { exports: {} };
      loaded.set(name, module);
      compile(name, place)(module, module.exports, load, __dirname);
    }
    return module.exports;
  };
  load(entry);
}
