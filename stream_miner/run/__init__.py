"""One run, under the commands and under Python: a source, a plan and sinks give a tally and a summary."""
