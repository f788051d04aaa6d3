// What a cluster that stays away costs in Temporal's actions. A healthy fleet on other servers shows the fixed cost.
import { setTimeout as sleep } from 'node:timers/promises';
import { kymaKinds } from '../../src/operations/kyma/rules/names.js';
import type { Kyma } from '../../src/operations/kyma/rules/types.js';
import { fiveModules, fleetOf, publish, untilSeen } from '../fleet.js';
import { check, figure, type Options } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { secondsFor } from '../usage.js';

/** With `--quick`, Pawl's delays and the minutes are a thirtieth as long. */
const hurried = {
  'failure-base-delay': '167ms',
  'failure-max-delay': '1s',
  'kyma-requeue-success-interval': '10s',
};

export async function unreachable(options: Options): Promise<void> {
  const { quick, minutes, report } = options;
  const [simulated, minuteMs] = quick ? [1, 2000] : [20, 60_000];
  const modules = quick ? fiveModules.slice(0, 1) : fiveModules;
  const title = `${simulated} simulated runtimes that have been unreachable for ten minutes`;

  async function startFleet(stage: Stage) {
    await publish(stage, modules, 0);
    await stage.startPawl(quick ? hurried : {});
    const fleet = await fleetOf(stage, stage.simulated);
    await fleet.install(modules);
    await stage.settled();
    return fleet;
  }

  async function actionsAMinute(stage: Stage): Promise<number> {
    const before = (await stage.counts()).actions!;
    await sleep(minutes * minuteMs);
    return ((await stage.counts()).actions! - before) / minutes;
  }

  const onFleet = (work: (stage: Stage) => Promise<void>) => onStage(options, { simulated }, work);
  await onFleet(async (stage) => {
    const fleet = await startFleet(stage);
    const hasFailed = (kyma: object) => (kyma as Kyma).status?.state === 'Error';
    const { seen } = await untilSeen(stage.controlPlane.client, kymaKinds.Kyma, simulated, hasFailed);
    await Promise.all(stage.simulated.map((runtime) => runtime.stop()));
    await Promise.all([stage.sweep(), seen]);
    const tenMinutes = sleep(10 * minuteMs);

    await onFleet(async (control) => {
      await Promise.all([startFleet(control), tenMinutes]);
      const [away, healthy] = await Promise.all([actionsAMinute(stage), actionsAMinute(control)]);
      const unit = `actions a minute, over ${minutes}`;
      const figures = [figure('unreachable fleet', unit, [away]), figure('healthy fleet', unit, [healthy])];
      report({
        title,
        figures,
        checks: [check('actions a minute for each', (away - healthy) / simulated, 0.2)],
      });
    });

    await Promise.all(stage.simulated.map((runtime) => runtime.start()));
    const back = (1000 * (await secondsFor(fleet.until))) / minuteMs;
    report({
      title: 'Their return',
      figures: [],
      checks: [check('minutes until the last is Ready', back, 1)],
    });
  });
}
