"""The commands that bring live feeds in."""

import typer

commands = typer.Typer()
