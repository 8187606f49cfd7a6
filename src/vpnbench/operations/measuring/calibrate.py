"""Check the instrument against known truth, in the lab."""

from vpnbench.config.measuring import CalibrateRequest
from vpnbench.errors import RefusalError
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.operations.measuring.preparing import open_testbed
from vpnbench.procedures.calibration import Calibration, Check
from vpnbench.runner.preflight import preflight
from vpnbench.testbeds.lab import Lab
from vpnbench.user import tell


def calibrate(request: CalibrateRequest) -> list[Check]:
    plan = request.plan
    with sole_benchmark("`calibrate`"), open_testbed(request, plan) as lab:
        assert isinstance(lab, Lab)
        skipped = preflight(plan, lab).targets
        checks = [Check(f"throughput, {name}", "skipped", note=reason) for name, reason in skipped.items()]
        vpns = [target for target in plan.targets if not target.is_direct and target.name not in skipped]
        if not vpns:
            raise RefusalError("--vpn: name a VPN, and not only `direct`.")
        calibration = Calibration(lab, vpns, plan.workloads[0], request.rounds)
        for part in request.parts:
            tell(f"Checking {part}")
            checks += getattr(calibration, part)()
    return checks
