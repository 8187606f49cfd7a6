"""What a system's release, or apt's plan for an installation, says about getting a package."""

import re


def release_field(os_release: str, name: str) -> str:
    found = re.search(rf"""^{name}=["']?([^"'\n]*)""", os_release, re.MULTILINE)
    return found[1] if found else ""


def epel_advice(os_release: str) -> str:
    """For RHEL and its rebuilds. Amazon Linux and Fedora have no EPEL."""
    system, major = release_field(os_release, "ID"), release_field(os_release, "VERSION_ID").partition(".")[0]
    if system == "rhel":
        how = "as Fedora's page 'Getting started with EPEL' describes"
    elif system == "ol":
        how = f"with `sudo dnf install oracle-epel-release-el{major}`"
    elif system != "amzn" and "rhel" in release_field(os_release, "ID_LIKE").split():
        how = "with `sudo dnf install epel-release && sudo crb enable`"
    else:
        return ""
    return f"What this system's own repositories lack is in EPEL: enable that {how}, and install again."


def removals(simulation: str) -> list[str]:
    """From the output of `apt-get --simulate`."""
    return re.findall(r"^(?:Remv|Purg) (\S+)", simulation, re.MULTILINE)
