"""The language server: the protocol's messages and positions, and nothing of the language."""

import asyncio
import sys
import traceback
from bisect import bisect_right
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from ntc.diagnostics import Diagnostic, InputError, Source, Span
from ntc.editor import lookup
from ntc.editor.checking import LatestOnly, diagnostics_of
from ntc.editor.document import Document
from ntc.editor.formatter import LINE_END, format_text
from ntc.grammar.syntax.parser import lark_parser

_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}

# pygls splits lines at more characters than the protocol does, so it is given no edits to apply.
server = LanguageServer("ntc", version("neural-tree-compiler"), lsp.TextDocumentSyncKind.Full)
_checks = LatestOnly()


def serve() -> None:
    lark_parser()  # built here, where no keystroke interrupts it
    # pygls closes the stream that it is given, and the command still flushes its own.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def opened(params: lsp.DidOpenTextDocumentParams) -> None:
    _check_all(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: lsp.DidChangeTextDocumentParams) -> None:
    _check_all(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def saved(params: lsp.DidSaveTextDocumentParams) -> None:
    _check_all(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
    _check_all(uri)


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION)
def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    typed, offered = lookup.completions(*_cursor(params))
    replaced = _range(typed)
    return [
        lsp.CompletionItem(
            name,
            kind=lsp.CompletionItemKind[symbol.kind.title()],
            detail=symbol.signature.partition("\n")[0] or None,
            documentation=_markdown(symbol.summary) if symbol.summary else None,
            text_edit=lsp.TextEdit(replaced, name),
        )
        for name, symbol in offered.items()
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    found = lookup.hover(*_cursor(params))
    return lsp.Hover(_markdown(found[1]), _range(found[0])) if found else None


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    document, place = _cursor(params)
    span = lookup.definition(document, place)
    return _location(span, document, params.text_document.uri) if span else None


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    uri = params.text_document.uri
    written, text = server.workspace.get_text_document(uri).source, _open_texts()[uri]
    try:
        formatted = format_text(written)
    except InputError:  # the diagnostics say why
        return None
    whole = _range(Span(Source(uri, text), 0, len(text)))
    return [lsp.TextEdit(whole, formatted)] if formatted != written else []


def _check_all(first: str) -> None:
    """Any open file may use the one that changed, so the others follow it."""
    texts, loop = _open_texts(), asyncio.get_running_loop()
    versions = {uri: server.workspace.get_text_document(uri).version for uri in texts}

    def publish(uri: str, diagnostics: list[lsp.Diagnostic]) -> None:
        if _open_texts() == texts:
            report = lsp.PublishDiagnosticsParams(uri, diagnostics, versions[uri])
            server.text_document_publish_diagnostics(report)

    def work() -> None:
        for uri in sorted(texts, key=lambda uri: uri != first):
            loop.call_soon_threadsafe(publish, uri, _diagnostics(uri, texts))

    _checks.start(work)


def _diagnostics(uri: str, texts: dict[str, str]) -> list[lsp.Diagnostic]:
    try:
        document = _document(uri, texts)
        return [_diagnostic(each, document, uri) for each in diagnostics_of(document)]
    except InputError as failure:
        message = str(failure)
    except Exception as failure:  # else the last text's diagnostics would stay on show
        traceback.print_exc()
        message = f"the check failed: {failure!r}"
    top = lsp.Position(0, 0)
    return [lsp.Diagnostic(lsp.Range(top, top), message, _SEVERITIES["error"], source="ntc")]


def _diagnostic(found: Diagnostic, document: Document, uri: str) -> lsp.Diagnostic:
    first, *others = found.labels
    lines = [found.message, first.text, found.help and f"help: {found.help}"]
    return lsp.Diagnostic(
        _range(first.span),
        "\n".join(filter(None, lines)),
        _SEVERITIES[found.severity],
        found.code,
        source="ntc",
        related_information=[
            lsp.DiagnosticRelatedInformation(
                _location(each.span, document, uri), each.text or "here"
            )
            for each in others
        ],
    )


def _open_texts() -> dict[str, str]:
    documents = server.workspace.text_documents.values()
    return {each.uri: LINE_END.sub("\n", each.source) for each in documents}


def _document(uri: str, texts: dict[str, str]) -> Document:
    paths = {each: Path(path) for each in texts if (path := to_fs_path(each))}
    unsaved = {path.resolve(): texts[each] for each, path in paths.items()}
    return Document(texts[uri], paths.get(uri), unsaved)


def _cursor(params: Any) -> tuple[Document, int]:
    texts, uri = _open_texts(), params.text_document.uri
    return _document(uri, texts), _place(texts[uri], params.position)


def _location(span: Span, document: Document, uri: str) -> lsp.Location:
    path = None if span.source == document.source else document.path_of(span)
    return lsp.Location(path.resolve().as_uri() if path else uri, _range(span))


def _markdown(text: str) -> lsp.MarkupContent:
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, text)


def _units(text: str) -> int:
    """Columns count in the encoding that the client chose, by default UTF-16."""
    return server.workspace.position_codec.client_num_units(text)


def _range(span: Span) -> lsp.Range:
    def position(place: int) -> lsp.Position:
        before = span.source.text[:place]
        return lsp.Position(before.count("\n"), _units(before.rpartition("\n")[2]))

    return lsp.Range(position(span.start), position(span.stop))


def _place(text: str, position: lsp.Position) -> int:
    lines = text.split("\n")
    if position.line >= len(lines):
        return len(text)
    ends = list(accumulate(map(_units, lines[position.line])))
    start = sum(len(each) + 1 for each in lines[: position.line])
    return start + bisect_right(ends, position.character)
