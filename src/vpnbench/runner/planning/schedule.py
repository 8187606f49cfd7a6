"""The order of a run's trials, which follows from its plan and seed alone."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from vpnbench.model.link import Link
from vpnbench.model.plan import Plan, Target, Workload
from vpnbench.model.trial import Trial
from vpnbench.store.layout import slug


@dataclass(frozen=True)
class Visit:
    """One target, brought up afresh on one link, for its workloads in one round."""

    round: int
    link: Link
    target: Target
    workloads: tuple[Workload, ...]

    @property
    def peers(self) -> int:
        return self.workloads[0].peers or 1


def schedule(plan: Plan, done: Iterable[Trial] = ()) -> list[Visit]:
    """Give the visits that still have a trial to make."""
    made = {(trial.round, trial.link, trial.target, trial.workload) for trial in done}
    shuffler = random.Random(plan.seed)
    visits, crowds = [], _by_peers_and_kind(plan.workloads)
    for number in range(1, plan.rounds + 1):
        for link in shuffler.sample(plan.links, len(plan.links)):
            for crowd in shuffler.sample(crowds, len(crowds)) if len(crowds) > 1 else crowds:
                for target in shuffler.sample(plan.targets, len(plan.targets)):
                    # Variants of one kind are compared with each other, so their order must not be fixed.
                    ordered = [
                        w for own in crowd for w in (shuffler.sample(own, len(own)) if len(own) > 1 else own)
                    ]
                    left = tuple(w for w in ordered if (number, link.name, target.name, w.name) not in made)
                    if left:
                        visits.append(Visit(number, link, target, left))
    return visits


def _by_peers_and_kind(workloads: Iterable[Workload]) -> list[list[list[Workload]]]:
    """A hub is measured with just the peers that a workload names, so each number gets its own visit. So does
    going flat out, after which a daemon keeps memory that peers at a set rate never needed."""
    crowds: dict[tuple[int, bool], dict[str, list[Workload]]] = {}
    for workload in workloads:
        crowd = (workload.peers or 1, bool(workload.peers and not workload.rate_mbps))
        crowds.setdefault(crowd, {}).setdefault(workload.kind, []).append(workload)
    return [list(kinds.values()) for kinds in crowds.values()]


def pairing_id(plan: Plan, target: Target, link: Link) -> str:
    """A file name for a target on a link. The numbers keep apart names that share a slug."""
    return f"{slug(target.name)}.{plan.targets.index(target) + 1}.{plan.links.index(link) + 1}"


def trial_id(plan: Plan, visit: Visit, workload: Workload) -> str:
    pairing = pairing_id(plan, visit.target, visit.link)
    place = [one.name for one in plan.workloads].index(workload.name)
    return f"r{visit.round}-{pairing}-{slug(workload.name)}.{place + 1}"
