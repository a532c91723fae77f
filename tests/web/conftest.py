from tests.web.browser import browser, tab

__all__ = ["browser", "tab"]
