"""What vpnbench concludes of a study's first link, in its words."""

from dataclasses import replace

from support import made_up
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import Questions
from vpnbench.operations.reading.sources import conclusions_of_folder
from vpnbench.wording import recommendation, verdicts
from vpnbench.wording.caveats import caveats
from vpnbench.wording.findings import finding


def study_of_folder(folder):
    return conclusions_of_folder(folder, Questions()).study


def concluded(study):
    return conclude(study).links[0]


def because(trials, **questions):
    return recommendation.because(concluded(made_up.study(trials, **questions)))


def answer(study):
    return verdicts.answer(concluded(study))


def explain(study):
    return [replace(one, findings=list(map(finding, one.findings))) for one in concluded(study).explanations]


def warnings(study):
    return caveats(conclude(study))
