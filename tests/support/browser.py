"""Headless Chromium, as installed on this machine."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright


def find_chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, found), None)


@contextmanager
def chromium():
    options = {"executable_path": find_chromium(), "args": ["--disable-gpu", "--disable-quic"]}
    with sync_playwright() as playwright, closing(playwright.chromium.launch(**options)) as browser:
        yield browser
