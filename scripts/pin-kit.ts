// Records the hash of each package in the kit. Run it after changing a version: npx tsx scripts/pin-kit.ts
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { dsh } from '../src/agents/acp/dsh.ts';
import { claude } from '../src/agents/claude/claude.ts';
import { codex } from '../src/agents/codex/codex.ts';
import { runtime } from '../src/agents/kit/kit.ts';
import { opencode } from '../src/agents/opencode/opencode.ts';

const packages = [runtime, ...[claude, codex, opencode, dsh].flatMap((agent) => agent({}, undefined).package ?? [])];
const platforms = (['x64', 'arm64'] as const).flatMap((cpu) =>
  (['glibc', 'musl'] as const).map((libc) => ({ cpu, libc })),
);
const pins: Record<string, string> = {};
for (const { locate, version } of packages) {
  for (const platform of platforms) {
    const name = locate(platform, version).join('@');
    pins[name] ??= (await execa('npm', ['view', name, 'dist.integrity'])).stdout;
  }
}
writeFileSync(join(import.meta.dirname, '../src/agents/kit/pins.json'), `${JSON.stringify(pins, null, 2)}\n`);
