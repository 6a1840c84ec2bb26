import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { buildSync } from 'esbuild';
import { expect } from 'vitest';
import type { ImageRequest, SandboxSpec } from '../../src/sandbox/engine.ts';
import { type Account, folderFor, nodeProgram, root, type Setup } from '../support/engines.ts';

const repository = join(import.meta.dirname, '../..');

/** The driver and the image's recipe, where any user can read them. */
export function makePackage(): string {
  const folder = folderFor(root);
  const empty = join(folder, 'empty.cjs');
  writeFileSync(empty, '');
  buildSync({
    entryPoints: [join(import.meta.dirname, 'driver.ts')],
    outfile: join(folder, 'dist/driver.cjs'),
    bundle: true,
    platform: 'node',
    define: { BUNDLE_DIRECTORY: '__dirname' },
    alias: Object.fromEntries(
      ['ssh2', '@grpc/grpc-js', '@grpc/proto-loader', 'protobufjs'].map((name) => [name, empty]),
    ),
    logLevel: 'error',
  });
  for (const path of ['images', 'Dockerfile.sandbox'])
    cpSync(join(repository, path), join(folder, path), { recursive: true });
  return folder;
}

const defaultPackage = makePackage();
const caches = new Map<number, string>();

export interface Options extends Partial<SandboxSpec> {
  env?: Record<string, string | undefined>;
  request?: ImageRequest;
  cacheDirectory?: string;
  packageFolder?: string;
  killAtOnce?: boolean;
  asksIfListed?: boolean;
}

type Target = Partial<Omit<Setup, 'engine'>> & { engine: Setup['engine'] | 'auto'; account: Account };

/** Starts `script` in a sandbox. Without a script, only an engine is selected. */
export function startSandbox(target: Target, script: string | undefined, options: Options = {}) {
  const { account, engine, image } = target;
  const { env, request, cacheDirectory, packageFolder = defaultPackage, ...overrides } = options;
  if (!caches.has(account.uid)) caches.set(account.uid, folderFor(account));
  const name = `codeflower-test-${randomUUID()}`;
  const order = {
    engine,
    request: request ?? (image ? { kind: 'named', name: image } : { kind: 'default' }),
    cacheDirectory: cacheDirectory ?? caches.get(account.uid),
    spec: script && {
      name,
      command: ['/bin/sh', '-c', script, name],
      mounts: [],
      scratchDirectory: folderFor(account),
      engineArguments: target.engineArguments ?? [],
      ...overrides,
    },
  };
  const driverFile = join(packageFolder, 'dist/driver.cjs');
  const [program, ...args] = [...account.prefix, nodeProgram, driverFile, JSON.stringify(order)];
  const driver = spawn(program, args, { env: { ...account.env, ...env }, cwd: '/', detached: true });
  driver.stdin.on('error', () => {});
  const firstOutput = once(driver.stdout, 'readable');
  const result = (async () => {
    const reports = text(driver.stderr);
    await firstOutput;
    const [bytes, lines] = await Promise.all([buffer(driver.stdout), reports]);
    const records = lines
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    const progress = records.flatMap((record) => record.line ?? []).join('\n');
    return { ...Object.assign({}, ...records), progress, bytes, stdout: bytes.toString() };
  })();
  return { name, driver, firstOutput, result };
}

/** Runs to the end, however that turns out. */
export function trySandbox(target: Target, script: string | undefined, options: Options = {}) {
  const { driver, result } = startSandbox(target, script, options);
  driver.stdin.end();
  return result;
}

/** Runs to the end, which must be a success. */
export async function runSandbox(target: Target, script: string, options: Options = {}) {
  const result = await trySandbox(target, script, options);
  expect(result.error).toBeUndefined();
  expect(result.exit.code, result.exit.stderr).toBe(0);
  return result;
}
