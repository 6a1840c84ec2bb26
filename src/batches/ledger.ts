import { setTimeout as sleep } from 'node:timers/promises';
import { tryLease } from '../store/lease.ts';
import { readRecord, readRecordIfWhole, writeRecord } from '../store/record.ts';
import type { BatchFolder } from './batch-folder.ts';
import { type Ledger, ledgerSchema, type News, note } from './brakes.ts';

const blank: Ledger = { spentUsd: 0, holdUntil: 0, isOnSlurm: false };

export function openLedger(batch: BatchFolder, budgetUsd: number | undefined, usd: number): void {
  const last = readRecordIfWhole(batch.ledger, ledgerSchema);
  // What was kept for the wrap-ups and is left over would only pay for more of them.
  const isSpent = last?.isSpent && budgetUsd !== undefined && budgetUsd <= (last.budgetUsd ?? 0);
  writeRecord(batch.ledger, note({ ...blank, budgetUsd, isSpent }, { type: 'spent', usd }), { durable: false });
}

export function readLedger(batch: BatchFolder): Ledger {
  return readRecord(batch.ledger, ledgerSchema) ?? blank;
}

/** Under a lease, as the rows may be on many nodes. Nothing is awaited while it is held, so one process never waits for itself. */
export async function tellLedger(batch: BatchFolder, news: News): Promise<void> {
  for (;;) {
    const attempt = tryLease(batch.ledgerLease);
    if ('lease' in attempt) {
      try {
        return writeRecord(batch.ledger, note(readLedger(batch), news), { durable: false });
      } finally {
        attempt.lease.release();
      }
    }
    await sleep(20 + Math.random() * 200);
  }
}
