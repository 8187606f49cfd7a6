"""What a daemon's log says about a fault."""

import re

_TELLING = re.compile(r"error|fail|fatal|cannot|can't|unable|denied|refused|not permitted|invalid", re.I)


def telling_lines(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    telling = [line for line in lines if _TELLING.search(line)] or lines
    return " | ".join(line[:200] for line in telling[-3:]) or "its log is empty"
