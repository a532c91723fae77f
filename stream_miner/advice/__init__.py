"""Settings that suit a log, and why a miner found nothing in it. Both come from mining parts of the log."""
