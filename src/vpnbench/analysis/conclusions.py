"""All that vpnbench says about a study, as data. Each part is worked out once, when an output first asks."""

from dataclasses import dataclass
from functools import cached_property

from vpnbench.analysis import omissions
from vpnbench.analysis.choice.cost import Cost, costs
from vpnbench.analysis.choice.grounds import Grounds, grounds_of
from vpnbench.analysis.choice.leads import Lead, leads
from vpnbench.analysis.choice.needs import Sufficiency
from vpnbench.analysis.choice.ranking import Ranking, rank
from vpnbench.analysis.choice.recommendation import Recommendation, recommend
from vpnbench.analysis.findings.caveats import find_caveats
from vpnbench.analysis.findings.limits import Explanation, explain
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.questions import READY_WEIGHTS
from vpnbench.analysis.statistics.correlation import Correlation, correlations
from vpnbench.analysis.study import LinkStudy, Study

__all__ = ["Conclusions", "LinkConclusions", "Recommendation", "conclude"]


@dataclass(frozen=True, eq=False)
class LinkConclusions:
    study: Study
    link: LinkStudy
    common_omissions: list[Observation]  # Those of the whole study.

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend(self.link, self.study.questions)

    @cached_property
    def grounds(self) -> Grounds:
        return grounds_of(self.recommendation, self.study.questions.needs)

    @cached_property
    def omissions(self) -> list[Observation]:
        """Those of this link alone."""
        return list(omissions.of_link(self.study, self.link))

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """Under the user's weights, and then under the other ready ones."""
        found, chosen = self.recommendation, self.study.questions.weights
        own = next((name for name, weights in READY_WEIGHTS.items() if weights == chosen), "yours")
        ranked = {own: None if found.ignores_weights else found.ranking}
        ranked |= {
            name: rank(found.scores, weights) for name, weights in READY_WEIGHTS.items() if name != own
        }
        return {name: ranking for name, ranking in ranked.items() if ranking and ranking.targets[1:]}

    @cached_property
    def leads(self) -> list[Lead]:
        return leads(self.link)

    @property
    def needs(self) -> list[Sufficiency]:
        return self.recommendation.needs

    @property
    def meets_needs(self) -> bool:
        """Whether any VPN surely does."""
        return any(one.outcome == "enough" for one in self.needs)

    @cached_property
    def costs(self) -> list[Cost]:
        return costs(self.link, self.study.questions.prices)

    @cached_property
    def explanations(self) -> list[Explanation]:
        return explain(self.study, self.link)

    @cached_property
    def correlations(self) -> list[Correlation]:
        return correlations(self.link)


@dataclass(frozen=True, eq=False)
class Conclusions:
    study: Study
    links: list[LinkConclusions]
    omissions: list[Observation]

    @property
    def shown_links(self) -> list[LinkConclusions]:
        """The caveats say why another link has nothing to show."""
        return [one for one in self.links if one.link.comparisons] or self.links

    @cached_property
    def caveats(self) -> list[Observation]:
        """A run that has settled its choice has rounds enough."""
        return [one for one in find_caveats(self.study) if not (one.kind == "few_rounds" and self.is_settled)]

    @cached_property
    def is_settled(self) -> bool:
        return bool(self.links) and all(one.recommendation.is_settled for one in self.shown_links)


def conclude(study: Study) -> Conclusions:
    omitted = list(omissions.of_study(study))
    return Conclusions(study, [LinkConclusions(study, link, omitted) for link in study.links], omitted)
