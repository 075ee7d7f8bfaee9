import pytest
from click.testing import CliRunner

from ntc.cli.app import app


@pytest.mark.parametrize("option", [("--outputs", "3"), ("--names", "a,b")])
def test_a_description_of_the_data_is_not_ignored_without_a_shape(option):
    result = CliRunner().invoke(app, ["check", "sigma-pi", *option])
    assert result.exit_code == 2
    assert "--input" in result.output
