import pytest

from tests.support.optional import need_module, need_program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    program = need_program("chromium")
    with need_module("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, LOOPBACK_ONLY])
