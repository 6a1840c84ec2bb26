import { readFileSync } from 'node:fs';

type Argument = number | Uint8Array | Int32Array | null;

interface Ffi {
  dlopen<Name extends string>(
    library: string,
    symbols: Record<Name, { args: string[]; returns: string }>,
  ): { symbols: Record<Name, (...values: Argument[]) => number> };
  ptr(memory: Uint8Array): number;
}

function ffi(): Ffi {
  return require('bun:ffi') as Ffi;
}

/** Functions of the C library that return an int, by their arguments' types. They are bound when first used. */
export function libcFunctions<Name extends string>(
  signatures: Record<Name, string[]>,
): () => Record<Name, (...values: Argument[]) => number> {
  let symbols: Record<Name, (...values: Argument[]) => number> | undefined;
  return () => {
    symbols ??= ffi().dlopen(
      /\/\S*ld-musl-\S+/.exec(readFileSync('/proc/self/maps', 'utf8'))?.[0] ?? 'libc.so.6',
      Object.fromEntries(Object.entries<string[]>(signatures).map(([name, args]) => [name, { args, returns: 'i32' }])),
    ).symbols as NonNullable<typeof symbols>;
    return symbols;
  };
}

export function addressOf(memory: Uint8Array): bigint {
  return BigInt(ffi().ptr(memory));
}
