import type { Option } from 'commander';
import { flag } from '../flags.ts';

export function stateFlag(): Option {
  return flag('--state-dir <folder>', 'holds the boards (default: .codex-teams)');
}
