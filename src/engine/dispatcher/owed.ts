import type { Trigger } from '../operation.js';
import { isControl } from '../triggers.js';

export interface Debt {
  trigger: Trigger;
  /** Many objects get it. */
  isBulk: boolean;
  /** A change of the object's inputs is the only reason. */
  inputsOnly: boolean;
}

/** Sweeps and checks only find what something else has caused, and a control or an edit says the most. */
function weightOf({ trigger: { reason, by, link }, isBulk }: Debt): number {
  if (/^(sweep: .*|unconverged|changed)$/s.test(reason)) return 0;
  if (!isBulk && isControl({ reason })) return 4;
  return isBulk ? 1 : (by ?? link) ? 3 : 2;
}

/** The objects that are owed a signal. One signal serves several reasons, and names the most telling. */
export class OwedSignals {
  private readonly debts = new Map<string, Debt>();

  has(id: string): boolean {
    return this.debts.has(id);
  }

  add(id: string, debt: Debt): void {
    const earlier = this.debts.get(id) ?? debt;
    const named = weightOf(earlier) > weightOf(debt) ? earlier : debt;
    this.debts.set(id, { ...named, inputsOnly: earlier.inputsOnly && debt.inputsOnly });
  }

  take(id: string): Debt | undefined {
    const debt = this.debts.get(id);
    this.debts.delete(id);
    return debt;
  }
}
