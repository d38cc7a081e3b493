"""Where messages go."""

import logging
import sys


def log_to_console(*, is_json: bool = False, is_quiet: bool = False) -> None:
    """News goes to standard output, unless JSON does, and all else to standard error."""
    news = logging.StreamHandler(sys.stderr if is_json else sys.stdout)
    trouble = logging.StreamHandler(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    trouble.setLevel(logging.WARNING)
    log = logging.getLogger("seqwgan")
    log.handlers, log.propagate = [news, trouble], False
    log.setLevel(logging.ERROR if is_quiet else logging.INFO)
    logging.getLogger("matplotlib").setLevel(logging.WARNING)  # or Hydra prints its news
