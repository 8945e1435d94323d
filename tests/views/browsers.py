"""Real browsers that reach nothing beyond this machine."""

from tests.support.optional import need_module

expect = need_module("playwright.sync_api").expect
expect.set_options(timeout=20_000)
