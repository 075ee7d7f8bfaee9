"""Talks to `ntc lsp` in a process of its own, as an editor does."""

import asyncio
import os
import sys
import threading
from collections import defaultdict

import pytest
from click.testing import CliRunner
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from ntc.cli.app import app
from ntc.editor.checking import LatestOnly
from ntc.grammar import shipped_grammars

PLUGIN = """import ntc
ntc.add_operator(ntc.Operator("cube", "The cube", expression="x * x * x"))
"""


class Editor:
    def __init__(self, folder):
        self.folder, self.runner, self.version = folder, asyncio.Runner(), 0
        self.client = LanguageClient("test", "1")
        self.reports = defaultdict(asyncio.Queue)

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def collect(params):
            self.reports[params.uri].put_nowait(params)

    def wait(self, call, *arguments, **options):
        async def answer():
            return await asyncio.wait_for(call(*arguments, **options), 60)

        return self.runner.run(answer())

    def notify(self, method, params):
        async def send():
            method(params)

        self.wait(send)

    def uri(self, name):
        return (self.folder / name).as_uri()

    def open(self, name, text):
        self.version += 1
        item = lsp.TextDocumentItem(self.uri(name), "ntc", self.version, text)
        self.notify(self.client.text_document_did_open, lsp.DidOpenTextDocumentParams(item))
        return self.diagnostics(name)

    def type(self, name, text):
        self.version += 1
        document = lsp.VersionedTextDocumentIdentifier(self.version, self.uri(name))
        changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
        params = lsp.DidChangeTextDocumentParams(document, changes)
        self.notify(self.client.text_document_did_change, params)

    def diagnostics(self, name):
        """Of the text that was sent last."""
        while (report := self.wait(self.reports[self.uri(name)].get)).version != self.version:
            pass
        return list(report.diagnostics)

    def ask(self, what, name, line, character):
        document, position = (
            lsp.TextDocumentIdentifier(self.uri(name)),
            lsp.Position(line, character),
        )
        params = getattr(lsp, f"{what.title()}Params")(document, position)
        return self.wait(getattr(self.client, f"text_document_{what}_async"), params)

    def format(self, name):
        document = lsp.TextDocumentIdentifier(self.uri(name))
        params = lsp.DocumentFormattingParams(document, lsp.FormattingOptions(4, True))
        return self.wait(self.client.text_document_formatting_async, params)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    """One plugin is asked for. A package offers another, which leaves a file if it is run."""
    folder = tmp_path_factory.mktemp("édition 1")
    (folder / "asked.py").write_text(PLUGIN)
    (folder / "offered.py").write_text("open('was_run', 'w')")
    (package := folder / "offered-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: offered\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[ntc.operators]\nswirl = offered:swirl\n")
    paths = os.pathsep.join([str(folder), *sys.path])
    command = sys.executable, "-m", "ntc", "lsp", "--plugin", "asked.py"
    editor = Editor(folder)
    client = editor.client
    editor.wait(client.start_io, *command, cwd=folder, env=os.environ | {"PYTHONPATH": paths})
    editor.wait(client.initialize_async, lsp.InitializeParams(lsp.ClientCapabilities()))
    yield editor
    editor.wait(client.shutdown_async, None)
    editor.notify(client.exit, None)
    editor.wait(client.stop)
    editor.runner.close()
    assert client._server.returncode == 0


def test_diagnostics_follow_the_typing(editor):
    (found,) = editor.open("a.ntc", "start = sum(w,")
    assert found.message == "this `(` is never closed\nhelp: add `)`"
    assert (str(found.range), found.severity) == ("0:11-0:12", lsp.DiagnosticSeverity.Error)
    text = "start = sum(w, w * x[0])\nspare = w"
    for stop in range(len(text) + 1):
        editor.type("a.ntc", text[:stop])
    (found,) = editor.diagnostics("a.ntc")
    assert (found.code, found.severity) == ("unused", lsp.DiagnosticSeverity.Warning)


def test_columns_count_utf16_units_and_only_line_ends_part_lines(editor):
    text = '# \u2028\x0c\r\n𝛼 = w\r\nstart = x["😀😀"] * 𝛼 + rleu\r\n'  # noqa: RUF001
    (found,) = editor.open("b.ntc", text)
    assert str(found.range) == "2:25-2:29" and "`relu`" in found.message
    assert str(editor.ask("definition", "b.ntc", 2, 20).range) == "1:0-1:2"
    assert str(editor.ask("hover", "b.ntc", 2, 22).range) == "2:20-2:22"
    items = {each.label: each for each in editor.ask("completion", "b.ntc", 2, 26)}
    assert str(items["relu"].text_edit.range) == "2:25-2:26"


def test_half_typed_text_has_completion_hover_and_definitions(editor):
    assert editor.open("c.ntc", "use blocks\nstart = cbr(8, 3) @3 | conv(4, ")
    assert {"stride=", "residual"} <= {e.label for e in editor.ask("completion", "c.ntc", 1, 99)}
    shown = editor.ask("hover", "c.ntc", 1, 24).contents.value
    assert "conv(channels, size" in shown and "25%" in shown
    blocks, found = shipped_grammars()["blocks"], editor.ask("definition", "c.ntc", 1, 9)
    assert found.uri == blocks.resolve().as_uri() == editor.ask("definition", "c.ntc", 0, 5).uri
    assert blocks.read_text().split("\n")[found.range.start.line].startswith("cbr(")
    assert editor.format("c.ntc") is None


def test_a_used_file_counts_as_it_stands_in_the_editor(editor):
    (editor.folder / "parts.ntc").write_text("part(n) = w * rleu")
    text = 'start = part(2)\nuse "parts.ntc"'
    (found,) = editor.open("d.ntc", text)
    assert str(found.range) == "1:4-1:15" and "parts.ntc:1:15" in found.message
    assert found.related_information[0].location.uri == editor.uri("parts.ntc")
    assert editor.open("parts.ntc", "\npart(n) = n * w") == []
    while editor.wait(editor.reports[editor.uri("d.ntc")].get).diagnostics:
        pass
    found = editor.ask("definition", "d.ntc", 0, 9)
    assert (found.uri, str(found.range)) == (editor.uri("parts.ntc"), "1:0-1:4")


def test_formatting(editor):
    editor.open("e.ntc", '# a\r\nstart=x["😀"]')
    (edit,) = editor.format("e.ntc")
    assert (str(edit.range), edit.new_text) == ("0:0-1:13", '# a\r\nstart = x["😀"]\r\n')


def test_only_the_plugin_that_was_asked_for_is_run(editor):
    assert editor.open("f.ntc", "let n = 2\nstart = x[0] -> cube -> (swirl(n) | swirl)") == []
    assert "The cube" in editor.ask("hover", "f.ntc", 1, 17).contents.value
    assert not (editor.folder / "was_run").exists()


def test_a_text_that_is_too_large_is_told_so(editor):
    (found,) = editor.open("g.ntc", "#" * 300_000)
    assert "too large" in found.message
    editor.type("g.ntc", "")


def test_a_new_check_stops_a_stale_one_that_would_never_end():
    begun, stopped, done = threading.Event(), threading.Event(), threading.Event()

    def endless():
        try:
            while True:
                begun.set()
        finally:
            stopped.set()

    checks = LatestOnly()
    checks.start(endless)
    assert begun.wait(60)
    checks.start(done.set)
    assert done.wait(60) and stopped.wait(60)


def test_without_pygls_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    result = CliRunner().invoke(app, ["lsp"])
    assert result.exit_code == 2 and "pip install pygls" in result.stderr
