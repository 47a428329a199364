"""`harness`, blind to the other programs on the GPU. They hold a context there, but wait for their turn."""

from unittest import mock

from harness.cli.main import main

if __name__ == "__main__":
    with mock.patch("harness.features.program.sharing.Sharing.seen", return_value=None):
        main(prog_name="harness")
