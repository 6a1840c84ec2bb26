import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { Platform } from '../../sandbox/engine.ts';

export function codexProgram({ cpu }: Platform): string {
  return `${sandboxPaths.agent}/vendor/${cpu === 'x64' ? 'x86_64' : 'aarch64'}-unknown-linux-musl/bin/codex`;
}
