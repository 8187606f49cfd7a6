import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)


def offline_page(browser, **options):
    page = browser.new_page(offline=True, **options)
    # Beside a guest kernel and the other workers, a page can get 3% of a core. Playwright's own 30 s would
    # time the machine, so a page gets as long as a command does.
    page.set_default_timeout(300_000)
    return page
