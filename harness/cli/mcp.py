"""`harness mcp`."""

import importlib.util

import click

from harness.errors import MachineError


@click.command("mcp")
def command() -> None:
    """Serve a coding agent, over standard input and output.

    It speaks the Model Context Protocol, and gives brief answers. Paths are from the folder that it starts in.
    """
    if not importlib.util.find_spec("mcp"):
        raise MachineError("`harness mcp` needs the MCP SDK. Run `pip install 'kernel-harness[mcp]'`.")
    from harness.cli.mcp_server import serve

    serve()
