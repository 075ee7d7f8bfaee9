import json
import sys

import pytest
from click.testing import CliRunner

import ntc
from ntc.cli.app import app
from ntc.ops import OPERATORS, plugins

HEAD = "from ntc import Operator, add_operator\n"
SNAKE = HEAD + 'print("hello")\nadd_operator(Operator("snake", expression="x + sin(x)"))\n'
TREES = "start = sum((w * x[0..2] -> snake){1..3})"
SMALL = ("--evaluations=5", "--jobs=1", "-o", "run")
SHAPES = ("--input=3", "--outputs=1")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "snake.py").write_text(SNAKE)
    (tmp_path / "trees.ntc").write_text(TREES)
    plugins._entry_points.cache_clear()
    yield
    plugins._entry_points.cache_clear()


def command(*arguments, status=0):
    """As in a new process, which knows of no operator that an earlier command added."""
    before = dict(OPERATORS)
    try:
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    finally:
        OPERATORS.clear()
        OPERATORS.update(before)
    assert result.exit_code == status, result.output
    return result


def test_every_command_takes_a_plugin_and_a_run_never_loads_it(table_file, tmp_path):
    given = ("--plugin", "snake.py")
    assert json.loads(command("check", "trees.ntc", "--json", *given).stdout)
    command("derive", "trees.ntc", *SHAPES, *given)
    command("search", "trees.ntc", table_file, *SMALL, *given)
    command("train", "run/architecture.ntc", table_file, *given)
    command("compare", "run", *given)
    uses = [("compile",), ("draw",), ("report",), ("predict", table_file), ("resume", "--jobs=1")]
    for name, *rest in [*uses, ("resume", "--jobs=1", "--evaluations=7")]:
        refused = command(name, "run", *rest, status=2).output
        assert f"needs the operator `snake`: pass --plugin {tmp_path / 'snake.py'}" in refused
        assert "hello" not in refused
        command(name, "run", *rest, *given)
    (tmp_path / "moved.py").write_text(SNAKE.replace("x + sin", "x+sin"))
    command("compile", "run", "--plugin=moved.py")
    (tmp_path / "moved.py").write_text(SNAKE.replace("sin", "cos"))
    assert "`snake` has changed" in command("compile", "run", "--plugin=moved.py", status=2).output


def test_a_run_needs_only_the_plugins_that_its_grammar_uses(table_file, tmp_path):
    (tmp_path / "other.py").write_text(SNAKE.replace("snake", "other"))
    given = "--plugin=other.py", "--plugin=snake.py"
    summary = command("search", "trees.ntc", table_file, *SMALL, *given).output
    assert f"ntc predict run DATA {' '.join(given)}" in summary
    command("compile", "run", "--plugin=snake.py", "--plugin=./snake.py")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(:", "SyntaxError: invalid syntax (bad.py, line 2)"),
        ("import no_such_module", "bad.py failed at line 2: ModuleNotFoundError"),
        ("raise SystemExit(3)", "bad.py failed at line 2: SystemExit"),
        ("Operator('mine', expression='x')", "adds no operator"),
        ("add_operator(Operator('mine', expression='erf(x)'))", "line 2: the expression of `mine`"),
        ("add_operator(Operator('snake', expression='x'))", "and bad.py both add `snake`"),
        ("add_operator(Operator('mine', torch='F.relu($x'))", "`torch` of the operator `mine`"),
        ("add_operator(Operator('mine', torch='F.rleu($x)'))", "no attribute 'rleu'"),
        ("add_operator(Operator('mine', layer='nn.Lineal(3)'))", "`layer` of the operator `mine`"),
        ("add_operator(Operator('mine', torch='$x[:, :2]'))", "(2, 2) for 2 cases"),
        ("add_operator(Operator('mine', torch='$x', shape=lambda: 1))", "`shape` of the operator"),
        ("add_operator(Operator('mine', torch='$x', shape=list))", "[3], which is no tuple"),
        ("add_operator(Operator('mine', torch='$x', numpy='np.rleu($x)'))", "text of `mine`"),
    ],
)
def test_a_mistake_in_a_plugin_is_a_clear_error(table_file, tmp_path, text, message):
    (tmp_path / "bad.py").write_text(HEAD + text)
    (tmp_path / "net.ntc").write_text("start = mine -> dense(1)\ntrain epochs = 1")
    given = ("--plugin=snake.py", "--plugin=bad.py")
    assert message in command("train", "net.ntc", table_file, *given, status=2).output


def test_a_missing_plugin_is_named():
    assert "pass --plugin" in command("check", "trees.ntc", status=2).output
    assert "no.py is no file" in command("check", "trees.ntc", "--plugin=no.py", status=2).output


@pytest.fixture
def package(tmp_path, monkeypatch):
    (info := tmp_path / "site" / "snakes-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: snakes\nVersion: 1.0\n")
    points = "snake = snakes:SNAKE\nwrong = snakes:SNAKE\nbroken = no_such_module:X\n"
    (info / "entry_points.txt").write_text(f"[ntc.operators]\n{points}")
    (info.parent / "snakes.py").write_text(HEAD + 'SNAKE = Operator("snake", expression="sin(x)")')
    monkeypatch.syspath_prepend(info.parent)
    yield info
    sys.modules.pop("snakes", None)


def test_an_installed_package_serves_a_name_that_is_unknown(table_file, package):
    command("check", "signal")
    assert not plugins._entry_points.cache_info().misses
    command("search", "trees.ntc", table_file, *SMALL)
    command("predict", "run", table_file)
    (package / "entry_points.txt").unlink()
    plugins._entry_points.cache_clear()
    assert "install the package snakes" in command("predict", "run", table_file, status=2).output


@pytest.mark.parametrize(
    ("name", "message"), [("wrong", "no `Operator` of that name"), ("broken", "no_such_module")]
)
def test_a_mistake_in_a_package_is_a_clear_error(package, name, message):
    with pytest.raises(ntc.InputError, match=f"`{name}` of the package snakes failed.*{message}"):
        ntc.parse_grammar(f"start = x[0] -> {name}")


def test_a_run_opens_only_with_the_meaning_that_a_shadowed_name_had(table_file, tmp_path):
    (tmp_path / "elu.py").write_text(SNAKE.replace("snake", "elu"))
    (tmp_path / "elu.ntc").write_text(TREES.replace("snake", "elu"))
    command("search", "elu.ntc", table_file, *SMALL, "--plugin=elu.py")
    assert "sin(" in command("compile", "run", "--plugin=elu.py").stdout
    assert "needs the operator `elu`: pass --plugin" in command("compile", "run", status=2).output
    command("search", "elu.ntc", table_file, *SMALL[:-1], "plain")
    assert "the built-in `elu`" in command("compile", "plain", "--plugin=elu.py", status=2).output
    command("search", "trees.ntc", table_file, *SMALL[:-1], "other", "--plugin=snake.py")
    command("compile", "other", "--plugin=snake.py", "--plugin=elu.py")
