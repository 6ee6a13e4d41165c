from importlib import metadata

from click.testing import CliRunner

import rowq
from rowq_cli.main import main


def test_the_wheel_and_the_command_have_the_librarys_version(installed):
    [wheel] = metadata.distributions(path=[str(installed)])
    assert wheel.version == rowq.__version__
    assert CliRunner().invoke(main, ["--version"]).output == f"rowq, version {rowq.__version__}\n"
