import type { Platform } from '../../sandbox/engine.ts';
import { sandboxPaths } from '../../schema/sandbox-paths.ts';

export function codexProgram({ cpu }: Platform): string {
  return `${sandboxPaths.agent}/vendor/${cpu === 'x64' ? 'x86_64' : 'aarch64'}-unknown-linux-musl/bin/codex`;
}
