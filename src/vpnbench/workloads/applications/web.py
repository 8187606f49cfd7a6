"""`web`: load a page again and again, as a browser with nothing cached would."""

import re
from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from vpnbench.errors import CapReachedError, SkipError, TrialError
from vpnbench.hosts.pki import Authority
from vpnbench.model.formulas.round_trips import nearest_rank
from vpnbench.model.formulas.settling import PAGES
from vpnbench.model.keys import Key, whole
from vpnbench.model.metrics import Metric, Need, Weights
from vpnbench.model.plan import Workload
from vpnbench.model.units import parse_bytes
from vpnbench.workloads.keys import TIMES
from vpnbench.workloads.load import OFFICE_WORK, Headline, Measurement, sample
from vpnbench.workloads.tools.served import CURL, Served

OBJECTS = Key("objects", whole(1, 500))
_SIZE = Key("size", Annotated[int, Field(ge=1, le=10**7), BeforeValidator(parse_bytes)])  # Of each object.
_USUAL_OBJECTS, _USUAL_BYTES = 30, 20_000
_CONNECTIONS = 6  # A browser's, to one HTTP/1.1 server.
_REQUEST_TIMEOUT_S = 60
_FEWEST_PAGES = 5  # One lost SYN costs a second, and must not be the median.
_FELT_MS = 10
_SERVING = """ssl_protocols TLSv1.3; ssl_session_tickets off;
        ssl_certificate server.crt; ssl_certificate_key server.key;
        location /objects/ { try_files /object =404; }"""
# curl knows the server by its key, since AppArmor may keep it from reading a CA in a node's folder.
_FETCH = (
    f'{CURL} --insecure --pinnedpubkey "sha256//$4" --no-sessionid --fail-early '
    f"--max-time {_REQUEST_TIMEOUT_S} --output /dev/null "
    "--write-out '%{http_code} %{size_download} %{local_port} %{time_starttransfer} %{time_total}\\n'"
)
# The page itself, and then what it names. Each curl opens its connections anew.
_LOADING = f"""pages=0
until [ "$pages" -ge "$3" ] || {{ [ -e "$0/stop" ] && [ "$pages" -ge {_FEWEST_PAGES} ]; }}; do
    {_FETCH} "$1/index.html" || exit
    {_FETCH} --parallel --parallel-immediate --parallel-max {_CONNECTIONS} "$1/objects/[1-$2]" || exit
    echo loaded; pages=$((pages + 1))
done"""
_REQUEST = re.compile(r"^(\d{3}) (\d+) (-?\d+) ([\d.]+) ([\d.]+)$", re.MULTILINE)


@dataclass(frozen=True)
class _Page:
    last_line: int
    first_byte_ms: float
    loaded_ms: float


class Web(Served):
    kind = "web"
    keys = (*TIMES, OBJECTS, _SIZE)
    metrics = (
        Metric(
            "page_ms",
            "ms",
            "lower",
            "Median time to load a page and its objects",
            role=kind,
            label="Page load time",
            heading="page ms",
            weights=Weights(0.5, 0.1, 0.7, 0.15),
            need=Need("page", "page load time"),
            least_margin=_FELT_MS,
        ),
        Metric(
            "page_p95_ms",
            "ms",
            "lower",
            "Its 95th percentile; the longest, with under 20 pages",
            label="95th percentile page load time",
            least_margin=_FELT_MS,
        ),
        Metric(
            "ttfb_ms",
            "ms",
            "lower",
            "Median time from dialling to a page's first byte",
            label="Time to first byte",
            least_margin=_FELT_MS,
        ),
        Metric("pages", "pages", None, "Pages that were timed"),
    )
    headline = Headline(("page_ms", "page_p95_ms", "ttfb_ms"), place=8, topic=OFFICE_WORK, plan="office")
    share_of_link = 0.7
    least_times = PAGES

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        return {"objects": _USUAL_OBJECTS, "size": _USUAL_BYTES, **super().parameters(workload)}

    def start(self) -> float:
        path, workload = self.path, self.workload
        self._objects, self._size = OBJECTS.of(workload) or _USUAL_OBJECTS, _SIZE.of(workload) or _USUAL_BYTES
        self._index = "".join(f'<img src="objects/{number + 1}">\n' for number in range(self._objects))
        server = Authority().issue("web", is_server=True, addresses=[path.address])
        for name, text in {
            "server.crt": server.certificate,
            "server.key": server.key,
            "www/index.html": self._index,
        }.items():
            self._put(name, text)
        self._put_random("www/object", self._size)
        url = self._serve(_SERVING, has_tls=True)
        self._most = path.most_bytes // self._page_bytes if path.most_bytes else 2**30
        arguments = (self.folder_on(path.spoke), url, self._objects, self._most, server.pin)
        self._browser = self.spawn("curl.txt", path.spoke, "sh", "-c", _LOADING, *arguments)
        self._browser.await_start()
        return 0

    @property
    def _page_bytes(self) -> int:
        return int(len(self._index) + self._objects * self._size)

    def check(self) -> None:
        if self._browser.status():
            errors = re.findall(r"^curl: .*", self._browser.output(), re.MULTILINE) or ["curl failed"]
            raise TrialError(f"a page did not load: {errors[0]}")

    def mark_edge(self) -> None:
        self._browser.mark()

    def finish(self) -> Measurement:
        """The page that is under way counts too, or slow ones would be missed more often."""
        spoke = self.path.spoke
        self.put(spoke, "stop", "")
        if not self._browser.wait(_FEWEST_PAGES * _REQUEST_TIMEOUT_S):
            raise TrialError(f"the pages took over {_REQUEST_TIMEOUT_S} s each")
        self.check()
        loaded, opened = self._pages(), self._browser.marks_later()()[0]
        if len(loaded) >= self._most:
            raise CapReachedError("the pages used up what was left, and are not kept")
        if not (timed := [page for page in loaded if page.last_line > opened]):
            raise TrialError("no page was loaded in the measured duration")
        times = sorted(page.loaded_ms for page in timed)
        metrics = {
            "page_ms": median(times),
            "page_p95_ms": nearest_rank(times, 95),
            "ttfb_ms": median(page.first_byte_ms for page in timed),
            "pages": len(timed),
        }
        step_s = self.workload.duration / len(timed)
        series = [
            sample(number * step_s, "page_ms", page.loaded_ms, spoke) for number, page in enumerate(timed, 1)
        ]
        return Measurement(metrics, series, [len(loaded) * self._page_bytes])

    def _pages(self) -> list[_Page]:
        """By curl's own times, so that starting curl is no part of them."""
        pages, lines = [], 0
        expected = [("200", str(size)) for size in (len(self._index), *[self._size] * self._objects)]
        for text in self._browser.output().split("loaded\n")[:-1]:
            lines += text.count("\n") + 1
            requests = _REQUEST.findall(text)
            if [request[:2] for request in requests] != expected:
                raise TrialError("a page came with an object that was missing or cut short")
            (*_, first_byte_s, index_s), *objects = requests
            if any(int(port) <= 0 for _, _, port, _, _ in objects):
                raise SkipError("this curl does not tell which connection it used; install 7.79 or later")
            # A connection carries its requests one after another.
            busy_ms = defaultdict[str, float](float)
            for _, _, port, _, total_s in objects:
                busy_ms[port] += 1000 * float(total_s)
            pages.append(
                _Page(lines, 1000 * float(first_byte_s), 1000 * float(index_s) + max(busy_ms.values()))
            )
        return pages
