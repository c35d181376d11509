"""Picking commands."""

import typer

commands = typer.Typer()
